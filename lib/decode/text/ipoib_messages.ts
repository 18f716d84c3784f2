// ib_ipoib's lines name no function, so these are the openings of its messages in Linux 6.1, by flag and function.
// An opening that several functions share stands under "", and gets no function.

export type Messages = Record<string, Record<string, string[]>>;

/** What the driver prints for debugging. */
export const DEBUG: Messages = {
  cm: {
    ipoib_cm_req_handler: ["REQ arrived"],
    ipoib_cm_handle_rx_wc: ["cm recv completion: id"],
    ipoib_cm_send: ["sending packet: head 0x", "TX ring 0x"],
    ipoib_cm_handle_tx_wc: ["cm send completion: id"],
    ipoib_cm_tx_init: ["Request connection 0x"],
    ipoib_cm_tx_destroy: ["Destroy active connection"],
    ipoib_cm_tx_handler: ["DREQ received", "REP received"],
    ipoib_cm_destroy_tx: ["Reap connection for gid"],
    ipoib_cm_dev_init: ["max_srq_sge", "max_cm_mtu = 0x"],
    ipoib_cm_dev_cleanup: ["Cleanup ipoib connected mode"],
  },
  ib: {
    "": ["received"],
    check_qp_movement_and_print: ["Failed modify QP, IB_QPS_RESET"],
  },
  endpt: {
    ipoib_create_ah: ["Created ah"],
    path_free: ["path_free"],
    ipoib_mark_paths_invalid: ["mark path LID 0x"],
    path_rec_completion: [
      "PathRec LID 0x",
      "PathRec status ",
      "path_rec_completion got PathRec",
      "created address handle",
    ],
    path_rec_start: ["Start path record lookup"],
    unicast_arp_send: ["Send unicast ARP to"],
    ipoib_neigh_dtor: ["neigh free for"],
  },
  recv: {
    ipoib_ib_handle_rx_wc: ["recv completion: id"],
  },
  send: {
    ipoib_ib_handle_tx_wc: ["send completion: id"],
    ipoib_send: ["sending packet, length", "TX ring full, stopping kernel"],
  },
  init: {
    ipoib_ib_dev_stop_default: ["All sends and receives done"],
    ipoib_ib_dev_up: ["PKEY is not assigned"],
    ipoib_ib_dev_down: ["downing ib_dev"],
    ipoib_ib_dev_cleanup: ["cleaning up ib_dev"],
    ipoib_open: ["bringing up interface", "parent device"],
    ipoib_stop: ["stopping interface"],
    ipoib_change_mtu: ["MTU must be smaller than"],
    ipoib_neigh_hash_uninit: ["ipoib_neigh_hash_uninit"],
  },
  pnp: {
    update_parent_pkey: ["pkey changed from 0x"],
    __ipoib_ib_dev_flush: [
      "Not flushing - IPOIB_FLAG_INITIALIZED",
      "Not flushing - IPOIB_FLAG_ADMIN_UP",
      "Not flushing - P_Key index",
      "Not flushing - P_Key value",
    ],
    ipoib_new_child_link: ["no pkey specified, using"],
    ipoib_event: ["Event "],
    ipoib_vlan_delete_task: ["delete child vlan"],
  },
  mcast: {
    ipoib_set_mcast_list: ["IPOIB_FLAG_OPER_UP not set"],
    ipoib_mcast_free: ["deleting multicast group"],
    ipoib_mcast_join_finish: ["MGID "],
    ipoib_mcast_carrier_on_task: ["Keeping carrier off until"],
    ipoib_mcast_join_complete: ["join completion for", "sendonly join completion"],
    ipoib_mcast_join: ["joining MGID"],
    ipoib_mcast_join_task: ["port state is not ACTIVE", "successfully started all"],
    ipoib_mcast_start_thread: ["starting multicast thread"],
    ipoib_mcast_stop_thread: ["stopping multicast thread"],
    ipoib_mcast_leave: ["leaving MGID", "leaving with no mcmember"],
    ipoib_mcast_send: ["setting up send only multicast"],
    ipoib_mcast_dev_flush: ["flushing multicast list"],
    ipoib_mcast_restart_task: ["restarting multicast task", "ignoring multicast entry", "adding multicast entry for"],
  },
};

/** What it prints as a warning, and the debug messages that always report a failure. */
export const WARNINGS: Messages = {
  cm: {
    ipoib_cm_post_receive_srq: ["post srq failed for buf"],
    ipoib_cm_post_receive_nonsrq: ["post recv failed for buf"],
    ipoib_cm_start_rx_drain: ["failed to post drain wr"],
    ipoib_cm_modify_rx_qp: ["failed to init QP attr for INIT", "failed to modify QP to INIT"],
    "": [
      "failed to init QP attr for RTR",
      "failed to modify QP to RTR",
      "failed to init QP attr for RTS",
      "failed to modify QP to RTS",
      "ipoib_cm_post_receive_nonsrq",
      "unable to move qp to error",
      "ipoib_cm_post_receive_srq",
    ],
    ipoib_cm_req_handler: ["failed to send REP"],
    ipoib_cm_handle_rx_wc: ["cm recv completion event", "cm recv error (status"],
    ipoib_cm_send: ["IPoIB/CM:request notify on", "IPoIB/CM:post_send failed"],
    ipoib_cm_handle_tx_wc: ["cm send completion event", "ipoib_cm_handle_tx_wc: failed"],
    ipoib_cm_dev_open: ["failed to create CM ID", "failed to listen on ID 0x"],
    ipoib_cm_dev_stop: ["RX drain timing out"],
    ipoib_cm_rep_handler: ["Rejecting connection: mtu", "ipoib_cm_rep_handler:dev_queue_xmit", "failed to send RTU"],
    ipoib_cm_modify_tx_init: ["failed to modify tx QP to"],
    ipoib_cm_tx_init: [
      "failed to create tx qp",
      "failed to create tx cm id",
      "failed to modify tx qp to",
      "failed to send cm req",
    ],
    ipoib_cm_tx_handler: ["CM error"],
    ipoib_cm_create_srq: ["failed to allocate SRQ, error"],
  },
  buf: {
    "": ["failed to allocate receive", "ipoib_ib_post_receive failed"],
    ipoib_ib_post_receive: ["receive failed for buf"],
  },
  send: {
    "": ["packet len", "skb could not be linearized", "too many frags after skb"],
    ipoib_ib_handle_tx_wc: ["send completion event with", "failed send event (status"],
    ipoib_send: ["linear data too small", "request notify on send CQ", "post_send failed, error"],
    ipoib_timeout: ["transmit timeout: latency", "queue stopped"],
  },
  ib: {
    "": ["timing out;", "Failed to modify QP to RESET", "ib_query_pkey port"],
    ipoib_set_coalesce: ["failed modifying CQ"],
    ipoib_qp_state_validate_work: ["ipoib_qp_state_validate_work"],
    check_qp_movement_and_print: ["check_qp_movement_and_print", "Failed to modify QP to state"],
    ipoib_init_qp: ["failed to modify QP to init", "failed to modify QP to RTR", "failed to modify QP to RTS"],
    ipoib_transport_dev_init: ["failed to create receive", "failed to create send CQ", "failed to create QP"],
    ipoib_transport_dev_cleanup: ["ib_qp_destroy failed"],
  },
  recv: {
    ipoib_ib_handle_rx_wc: ["recv completion event with", "failed recv event (status"],
  },
  init: {
    ipoib_ib_dev_open_default: [
      "ipoib_init_qp returned",
      "ipoib_ib_post_receives returned",
      "ipoib_cm_dev_open returned",
    ],
    ipoib_ib_dev_open: ["P_Key 0x", "Failed to open dev"],
    ipoib_change_mtu: ["mtu > "],
    ipoib_set_mode: ["enabling connected mode will"],
    ipoib_dev_init_default: ["failed to allocate TX ring", "ipoib_transport_dev_init"],
    ipoib_dev_init: ["failed to allocate device", "failed to allocate PD"],
    ipoib_parent_init: ["ib_query_port", "rdma_query_gid port"],
    ipoib_ndo_init: ["failed to initialize device"],
    ipoib_add_port: ["couldn't register ipoib port"],
  },
  endpt: {
    path_rec_completion: ["path_rec_completion: dev_queue_xmit"],
    path_rec_start: ["ib_sa_path_rec_get failed"],
    neigh_add_path: ["queue length limit"],
  },
  mcast: {
    ipoib_set_umcast: ["ignoring multicast groups"],
    ipoib_mcast_join_finish: [
      "multicast group ",
      "couldn't attach QP to multicast",
      "ib_address_create failed",
      "ipoib_mcast_join_finish:dev_queue_xmit",
    ],
    ipoib_mcast_join_complete: ["multicast join failed for", "sendonly multicast join failed"],
    ipoib_mcast_join: ["ib_sa_join_multicast failed"],
    ipoib_mcast_join_task: ["ib_query_port() failed", "failed to allocate broadcast"],
    ipoib_mcast_leave: ["ipoib_mcast_leave on an in-flight", "ib_detach_mcast failed (result"],
    "": ["unable to allocate memory"],
    ipoib_mcast_attach: ["failed to modify QP, ret", "failed to attach to multicast"],
  },
  pnp: {
    ipoib_new_child_link: ["child creation disallowed", "failed to initialize pkey"],
    __ipoib_vlan_add: ["failed to initialize; error"],
  },
};
