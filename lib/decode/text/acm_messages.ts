// What ibacm's lines do not say: the level of each message, from the acm_log() calls in rdma-core since 2010, and the
// flag under which rtrace files it. Functions are listed without `acm_`, `acmp_` or `acmc_`, which changed in 2014.
import { ERROR, INFO, type Level, VERBOSE, WARNING } from "../../event/level.ts";

/** By flag, the functions whose usual messages need ibacm's level 2, and those that need 0 or 1. */
export const FUNCTIONS: Record<string, { verbose: string; info: string }> = {
  client: {
    verbose: `listen svr_accept svr_receive svr_perf_query svr_ep_query get_ep resolve_response query_response nl_send
      nl_parse_path_attr nl_process_resolve nl_receive`,
    info: "server init_server init_nl may_be_realloc client_resolve_resp client_query_resp",
  },
  resolve: {
    verbose: `svr_resolve svr_resolve_dest svr_resolve_path svr_query svr_query_path svr_select_src svr_verify_resolve
      get_ep_address resolve_dest resolve_path queue_req svr_queue_req alloc_req free_req complete_queued_req
      record_path_addr addr_len`,
    info: "",
  },
  cache: {
    verbose: "get_dest put_dest remove_dest acquire_dest dest_timeout release_sa_dest parse_hosts_file",
    info: "alloc_dest ep_preload parse_osm_fullv1 parse_osm_fullv1_paths parse_osm_fullv1_lid2guid",
  },
  sa: {
    verbose: `alloc_sa_mad free_sa_mad send_sa_mad recv_mad path_comp_mask init_path_query resolve_path_sa dest_sa_resp
      resolve_sa_resp sa_resp client_sa_resp process_sa_recv svr_query_sa query`,
    info: "sa_handler stop_sa_handler init_sa_fds",
  },
  mcast: { verbose: "init_join join_group", info: "process_join_resp ep_join port_join join_groups" },
  wire: {
    verbose: `alloc_send init_send_req free_send post_send send_available complete_send get_request record_acm_route
      record_acm_addr validate_addr_req send_addr_resp process_addr_req process_addr_resp process_acm_recv process_recv
      send_resolve`,
    info: "process_comp comp_handler process_timeouts process_wait_queue retry_handler post_recvs",
  },
  device: {
    verbose: `same_partition find_ep ep_up assign_ep_names assign_provider port_get_gid_tbl handle_event add_addr
      remove_addr open_endpoint ipnl_handler if_iter if_iter_sys init_ep_loopback`,
    info: `add_ep_ip rm_ep_ip ipnl_create ip_iter_cb resync_system_ips get_rate open_addr_file ep_insert_addr
      ep_ip_iter_cb ep_down alloc_ep port_up port_down port_change event_handler activate_devices activate_dev
      activate_port activate_ep open_port init_port open_dev close_dev open_devices get_port close_endpoint if_get_pkey
      if_get_sgid if_is_ib init_if_iter_sys af2acm_addr_type`,
  },
  daemon: {
    verbose: "load_prov_config",
    info: "main init log_options open_providers close_providers provider_query alloc_prov_context acquire_prov_context",
  },
};

export type Opening = [opening: string, level: Level];

/** Openings that mean the same in any function. The first that fits wins, and "" is a message with no text. */
export const OPENINGS: Opening[] = [
  ["ERROR", ERROR],
  ["Error", ERROR],
  ["Failed", ERROR],
  ["failed", ERROR],
  ["WARN", WARNING],
  ["Warn", WARNING],
  // These notices are level 1, and routine. The rest are level 0.
  ["notice - could not find", INFO],
  ["notice - bad destination type", INFO],
  ["notice - discarding", INFO],
  ["notice - response did not match", INFO],
  ["notice - retrying", INFO],
  ["notice", WARNING],
];

/** Messages whose level is not their function's usual one. */
export const EXCEPTIONS: Record<string, Opening[]> = {
  server: [
    ["receiving from", VERBOSE],
    ["handling event", VERBOSE],
  ],
  get_ep: [["dev 0x", INFO]],
  nl_receive: [
    ["Out of memory", ERROR],
    ["Netlink receive error", ERROR],
  ],
  svr_resolve: [
    ["misformatted", WARNING],
    ["unable to", WARNING],
    ["unknown local", WARNING],
  ],
  svr_query: [["could not find", WARNING]],
  parse_hosts_file: [["added host", INFO]],
  recv_mad: [
    ["no provider", INFO],
    ["umad_recv error", ERROR],
  ],
  join_group: [["", VERBOSE]],
  ep_up: [
    ["", INFO],
    ["unable to assign", INFO],
  ],
  assign_ep_names: [
    ["device ", INFO],
    ["assigning ", INFO],
    ["maximum number", INFO],
  ],
  add_addr: [["added loopback", INFO]],
  init_ep_loopback: [["added loopback", INFO]],
  ipnl_handler: [
    ["New system", INFO],
    ["System address", INFO],
    ["ENOBUFS", WARNING],
  ],
  event_handler: [["processing async", VERBOSE]],
  activate_dev: [["checking port", VERBOSE]],
  if_iter: [["address too long", WARNING]],
  if_iter_sys: [
    ["nl_", ERROR],
    ["ioctl", ERROR],
  ],
  init_if_iter_sys: [
    ["nl_", ERROR],
    ["rtnl_", ERROR],
  ],
  af2acm_addr_type: [["Unnkown", WARNING]],
  open_providers: [["Loading provider", VERBOSE]],
};

/** Functions whose messages with text open with a device's name, and so cannot be told by their opening. */
export const INFO_WITH_TEXT = ["join_group"];

const CLIENT_STATUS = /(?:client \d+, )?status (?:0x)?[1-9a-f]/y;

/** Messages that carry a status, with the pattern of one that is not success. */
export const FAILURES: Record<string, RegExp> = {
  resolve_response: CLIENT_STATUS,
  client_resolve_resp: CLIENT_STATUS,
  query_response: CLIENT_STATUS,
  client_query_resp: CLIENT_STATUS,
  complete_queued_req: CLIENT_STATUS,
  sa_resp: CLIENT_STATUS,
  client_sa_resp: CLIENT_STATUS,
  dest_sa_resp: /.{0,200} status=0x[1-9a-f]/y,
  process_addr_resp: /resp status 0x[1-9a-f]/y,
  process_join_resp: /response status: (?:0x0, mad status: )?0x[1-9a-f]/y,
  recv_mad: /bv \w+ cls \w+ cv \w+ mtd \w+ st [1-9a-f]/y,
  nl_send: /acm status no success/y,
};

/** Functions that print a line of a file, which may lack its line end as some errors do. */
export const ECHOES = ["assign_ep_names", "parse_hosts_file"];

/** The function that receives the SA's answers. ibacm counts in milliseconds, and the SA is quicker than that. */
export const SA_ANSWER = "recv_mad";

/** A function's name without the prefix that tells core from provider. */
export function stemOf(name: string): string {
  return name.replace(/^_*acm[pc]?_/, "");
}
