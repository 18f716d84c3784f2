// SPDX-License-Identifier: GPL-2.0
/* Lab stand-in for an InfiniBand HCA (Linux 6.1, throwaway VM only; cannot be unloaded).
 * Lets the unmodified ib_ipoib create ib0. Unicast packets come straight back as received; SA joins and
 * path queries are answered locally. It prints nothing itself.
 * /sys/module/stubhca/parameters: sa (1 answer, 0 silent, 2 reject); event (write an ib_event_type). */
#include <linux/module.h>
#include <rdma/ib_verbs.h>
#include <rdma/ib_mad.h>
#define RING_SIZE 1024

struct cq {
  struct ib_cq ib;
  struct ib_wc wc[RING_SIZE];
  unsigned head, tail;
  bool armed;
  struct work_struct w;
};

struct qp {
  struct ib_qp ib;

  struct {
    u64 id, addr;
  } rq[RING_SIZE];

  unsigned head, tail;
};

struct pd {
  struct ib_pd ib;
};

struct ah {
  struct ib_ah ib;
  struct rdma_ah_attr a;
};

struct dev {
  struct ib_device ib;
};
static struct dev *adapter;
static DEFINE_SPINLOCK(lock);
static int sa = 1, state = IB_PORT_ACTIVE;
static u32 qpn = 0x48;
module_param(sa, int, 0644);

static int dispatch_event(const char *v, const struct kernel_param *k) {
  struct ib_event e = {.device = &adapter->ib, .element.port_num = 1};
  int n;
  if (!adapter || kstrtoint(v, 0, &n))
    return -EINVAL;
  if (n == IB_EVENT_PORT_ERR)
    state = IB_PORT_DOWN;
  if (n == IB_EVENT_PORT_ACTIVE)
    state = IB_PORT_ACTIVE;
  e.event = n;
  ib_dispatch_event(&e);
  return 0;
}

module_param_call(event, dispatch_event, NULL, NULL, 0200);

static void notify_cq(struct work_struct *w) {
  struct cq *c = container_of(w, struct cq, w);
  local_bh_disable();
  if (c->ib.comp_handler)
    c->ib.comp_handler(&c->ib, c->ib.cq_context);
  local_bh_enable();
}

static void complete_work(struct ib_cq *q, struct ib_wc w) {
  struct cq *c = (void *)q;
  c->wc[c->tail++ % RING_SIZE] = w;
  if (c->armed) {
    c->armed = false;
    schedule_work(&c->w);
  }
}

/* Answers a MAD for the SA: a join (attribute 0x38) with a new group, and a path query (0x35) with a path, unless its
 * GID ends in 0x99. */
static void answer_as_sa(struct qp *q, u8 *in) {
  u8 *m, *r;
  static u16 mlid = 0xc000;
  if (in[1] != IB_MGMT_CLASS_SUBN_ADM || !sa || q->head == q->tail)
    return;
  m = (u8 *)q->rq[q->head % RING_SIZE].addr + 40;
  memcpy(m, in, 256);
  r = m + 56;
  m[3] = in[3] == 0x15 ? 0x95 : 0x81;
  if (sa == 2)
    m[4] = 2;
  else if (in[17] == 0x38) {
    *(__be32 *)(r + 32) = htonl(0xb1b);
    *(__be16 *)(r + 36) = htons(mlid++);
    r[38] = 0x84;
    r[40] = r[41] = 0xff;
    r[42] = 0x83;
    r[43] = 0x92;
  } else if (in[17] == 0x35) {
    if (r[23] == 0x99)
      m[4] = 3;
    r[41] = r[23];
    r[43] = 4;
    r[49] = 0x80;
    r[54] = 0x84;
    r[55] = 0x83;
    r[56] = 0x92;
  }
  complete_work(q->ib.recv_cq, (struct ib_wc){.wr_id = q->rq[q->head++ % RING_SIZE].id,
                                              .opcode = IB_WC_RECV,
                                              .byte_len = 296,
                                              .qp = &q->ib,
                                              .src_qp = 1,
                                              .slid = 1,
                                              .port_num = 1});
}

/* Hands a unicast packet back as received, after the 40 bytes of a GRH. */
static void loop_back(struct qp *q, const struct ib_send_wr *w) {
  u8 *m;
  u32 n = 40;
  int i;
  if (q->head == q->tail || ud_wr(w)->remote_qpn == 0xffffff)
    return;
  m = (u8 *)q->rq[q->head % RING_SIZE].addr;
  memset(m, 0, 40);
  for (i = 0; i < w->num_sge; n += w->sg_list[i++].length)
    memcpy(m + n, (void *)w->sg_list[i].addr, w->sg_list[i].length);
  complete_work(q->ib.recv_cq, (struct ib_wc){.wr_id = q->rq[q->head++ % RING_SIZE].id,
                                              .opcode = IB_WC_RECV,
                                              .byte_len = n,
                                              .qp = &q->ib,
                                              .src_qp = 0x49,
                                              .slid = 7,
                                              .port_num = 1});
}

static int post_send(struct ib_qp *q, const struct ib_send_wr *w, const struct ib_send_wr **b) {
  unsigned long f;
  u8 m[256];
  spin_lock_irqsave(&lock, f);
  for (; w; w = w->next) {
    bool gsi = q->qp_type == IB_QPT_GSI && w->num_sge == 2 && w->sg_list[0].length + w->sg_list[1].length == 256;
    if (gsi) {
      memcpy(m, (void *)w->sg_list[0].addr, w->sg_list[0].length);
      memcpy(m + w->sg_list[0].length, (void *)w->sg_list[1].addr, w->sg_list[1].length);
    }
    complete_work(q->send_cq, (struct ib_wc){.wr_id = w->wr_id, .opcode = IB_WC_SEND, .qp = q});
    if (gsi)
      answer_as_sa((void *)q, m);
    else if (q->qp_type == IB_QPT_UD)
      loop_back((void *)q, w);
  }
  spin_unlock_irqrestore(&lock, f);
  return 0;
}

static int post_recv(struct ib_qp *i, const struct ib_recv_wr *w, const struct ib_recv_wr **b) {
  struct qp *q = (void *)i;
  unsigned long f;
  spin_lock_irqsave(&lock, f);
  for (; w; w = w->next) {
    q->rq[q->tail % RING_SIZE].id = w->wr_id;
    q->rq[q->tail++ % RING_SIZE].addr = w->num_sge ? w->sg_list[0].addr : 0;
  }
  spin_unlock_irqrestore(&lock, f);
  return 0;
}

static int modify_qp(struct ib_qp *i, struct ib_qp_attr *a, int m, struct ib_udata *u) {
  struct qp *q = (void *)i;
  unsigned long f;
  spin_lock_irqsave(&lock, f);
  if ((m & IB_QP_STATE) && a->qp_state == IB_QPS_ERR)
    while (q->head != q->tail)
      complete_work(i->recv_cq,
                    (struct ib_wc){.wr_id = q->rq[q->head++ % RING_SIZE].id, .status = IB_WC_WR_FLUSH_ERR, .qp = i});
  spin_unlock_irqrestore(&lock, f);
  return 0;
}

static int poll_cq(struct ib_cq *q, int n, struct ib_wc *w) {
  struct cq *c = (void *)q;
  unsigned long f;
  int i = 0;
  spin_lock_irqsave(&lock, f);
  while (i < n && c->head != c->tail)
    w[i++] = c->wc[c->head++ % RING_SIZE];
  spin_unlock_irqrestore(&lock, f);
  return i;
}

static int arm_cq(struct ib_cq *q, enum ib_cq_notify_flags g) {
  struct cq *c = (void *)q;
  unsigned long f;
  int r;
  spin_lock_irqsave(&lock, f);
  c->armed = true;
  r = (g & IB_CQ_REPORT_MISSED_EVENTS) && c->head != c->tail;
  spin_unlock_irqrestore(&lock, f);
  return r;
}

static int create_cq(struct ib_cq *q, const struct ib_cq_init_attr *a, struct ib_udata *u) {
  INIT_WORK(&((struct cq *)q)->w, notify_cq);
  q->cqe = a->cqe;
  return 0;
}

static int destroy_cq(struct ib_cq *q, struct ib_udata *u) {
  cancel_work_sync(&((struct cq *)q)->w);
  return 0;
}

static int create_qp(struct ib_qp *q, struct ib_qp_init_attr *a, struct ib_udata *u) {
  if (a->create_flags)
    return -EOPNOTSUPP;
  q->qp_num = a->qp_type == IB_QPT_GSI ? 1 : qpn++;
  return 0;
}

static int query_device(struct ib_device *d, struct ib_device_attr *a, struct ib_udata *u) {
  a->max_send_sge = a->max_recv_sge = 32;
  a->max_cqe = a->max_qp_wr = RING_SIZE;
  a->max_pkeys = 1;
  a->max_mcast_grp = 64;
  return 0;
}

static int query_port(struct ib_device *d, u32 p, struct ib_port_attr *a) {
  a->state = state;
  a->lid = 4;
  a->sm_lid = 1;
  a->gid_tbl_len = a->pkey_tbl_len = 1;
  a->max_mtu = a->active_mtu = IB_MTU_2048;
  a->phys_state = 5;
  a->active_width = 2;
  a->active_speed = 1;
  return 0;
}

static int port_immutable(struct ib_device *d, u32 p, struct ib_port_immutable *i) {
  i->gid_tbl_len = i->pkey_tbl_len = 1;
  i->max_mad_size = IB_MGMT_MAD_SIZE;
  i->core_cap_flags = RDMA_CORE_PORT_IBA_IB & ~RDMA_CORE_CAP_IB_SMI;
  return 0;
}

static int query_gid(struct ib_device *d, u32 p, int i, union ib_gid *g) {
  g->global.subnet_prefix = cpu_to_be64(0xfe80ULL << 48);
  g->global.interface_id = cpu_to_be64(0x100004);
  return 0;
}

static int query_pkey(struct ib_device *d, u32 p, u16 i, u16 *k) {
  *k = 0xffff;
  return 0;
}

static int query_qp(struct ib_qp *q, struct ib_qp_attr *a, int m, struct ib_qp_init_attr *i) {
  a->qp_state = IB_QPS_ERR;
  return 0;
}

static struct ib_mr *get_dma_mr(struct ib_pd *p, int f) {
  return kzalloc(sizeof(struct ib_mr), GFP_KERNEL) ?: ERR_PTR(-ENOMEM);
}

static int dereg_mr(struct ib_mr *m, struct ib_udata *u) {
  kfree(m);
  return 0;
}

static int accept_pd(struct ib_pd *p, struct ib_udata *u) {
  return 0;
}

static int destroy_qp(struct ib_qp *p, struct ib_udata *u) {
  return 0;
}

static int create_ah(struct ib_ah *a, struct rdma_ah_init_attr *i, struct ib_udata *u) {
  ((struct ah *)a)->a = *i->ah_attr;
  return 0;
}

static int query_ah(struct ib_ah *a, struct rdma_ah_attr *o) {
  *o = ((struct ah *)a)->a;
  return 0;
}

static int destroy_ah(struct ib_ah *a, u32 f) {
  return 0;
}

static int accept_mcast(struct ib_qp *q, union ib_gid *g, u16 l) {
  return 0;
}

static int modify_port(struct ib_device *d, u32 p, int m, struct ib_port_modify *x) {
  return 0;
}

static struct ib_mr *reg_user_mr(struct ib_pd *p, u64 s, u64 l, u64 v, int f, struct ib_udata *u) {
  return ERR_PTR(-EOPNOTSUPP);
}
static const struct ib_device_ops ops = {.owner = THIS_MODULE,
                                         .query_device = query_device,
                                         .query_port = query_port,
                                         .get_port_immutable = port_immutable,
                                         .query_gid = query_gid,
                                         .query_pkey = query_pkey,
                                         .modify_port = modify_port,
                                         .alloc_pd = accept_pd,
                                         .dealloc_pd = accept_pd,
                                         .create_qp = create_qp,
                                         .modify_qp = modify_qp,
                                         .query_qp = query_qp,
                                         .destroy_qp = destroy_qp,
                                         .post_send = post_send,
                                         .post_recv = post_recv,
                                         .create_cq = create_cq,
                                         .destroy_cq = destroy_cq,
                                         .poll_cq = poll_cq,
                                         .req_notify_cq = arm_cq,
                                         .get_dma_mr = get_dma_mr,
                                         .reg_user_mr = reg_user_mr,
                                         .dereg_mr = dereg_mr,
                                         .create_ah = create_ah,
                                         .query_ah = query_ah,
                                         .destroy_ah = destroy_ah,
                                         .attach_mcast = accept_mcast,
                                         .detach_mcast = accept_mcast,
                                         INIT_RDMA_OBJ_SIZE(ib_pd, pd, ib),
                                         INIT_RDMA_OBJ_SIZE(ib_ah, ah, ib),
                                         INIT_RDMA_OBJ_SIZE(ib_cq, cq, ib),
                                         INIT_RDMA_OBJ_SIZE(ib_qp, qp, ib)};

static int __init start(void) {
  struct device *parent = root_device_register("stubhca");
  if (IS_ERR(parent))
    return PTR_ERR(parent);
  adapter = ib_alloc_device(dev, ib);
  if (!adapter)
    return -ENOMEM;
  adapter->ib.node_type = RDMA_NODE_IB_CA;
  adapter->ib.phys_port_cnt = 1;
  adapter->ib.num_comp_vectors = 1;
  adapter->ib.node_guid = cpu_to_be64(0x100003);
  adapter->ib.dev.parent = parent;
  ib_set_device_ops(&adapter->ib, &ops);
  return ib_register_device(&adapter->ib, "stub%d", NULL);
}

module_init(start);
MODULE_LICENSE("GPL");
