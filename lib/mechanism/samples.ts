// What --demo plays. samples/README.md says where each came from.

import acm from "../../samples/acm.log" with { type: "text" };
import ibal from "../../samples/ibal.log" with { type: "text" };
import ibal_user from "../../samples/ibal_user.log" with { type: "text" };
import ibsp from "../../samples/ibsp.log" with { type: "text" };
import ibspFormats from "../../samples/ibsp.tmf" with { type: "text" };
import ipoib from "../../samples/ipoib.log" with { type: "text" };
import libfabric from "../../samples/libfabric.log" with { type: "text" };
import mlx4 from "../../samples/mlx4.log" with { type: "text" };
import mlx4_hca from "../../samples/mlx4_hca.log" with { type: "text" };
import mthca from "../../samples/mthca.log" with { type: "text" };
import mthca_user from "../../samples/mthca_user.log" with { type: "text" };
import nccl from "../../samples/nccl.log" with { type: "text" };
import nd from "../../samples/nd.log" with { type: "text" };
import opensm from "../../samples/opensm.log" with { type: "text" };
import rdmacm from "../../samples/rdmacm.log" with { type: "text" };
import srp from "../../samples/srp.log" with { type: "text" };
import ucx from "../../samples/ucx.log" with { type: "text" };
import verbs from "../../samples/verbs.log" with { type: "text" };

export const SAMPLES: Record<string, string> = {
  ipoib,
  acm,
  verbs,
  rdmacm,
  opensm,
  libfabric,
  ucx,
  nccl,
  ibsp,
  ibal,
  ibal_user,
  mlx4,
  mlx4_hca,
  mthca,
  mthca_user,
  srp,
  nd,
};
export const IBSP_FORMATS: string = ibspFormats;
