// How rtrace fits a machine that has systemd and sudo. The daemon is real; systemctl is a stand-in.
import { beforeAll, expect, test } from "bun:test";
import { linesIn } from "../harness.ts";
import { fabricSuite, inFabric } from "./rigs.ts";

const SYSTEMCTL = `#!/bin/bash
case "$*" in
"show --property=MainPID ibacm.service") echo "MainPID=$(pgrep -x ibacm)" ;;
"restart ibacm.service")
  echo "$*" >> /run/restarts
  mapfile -d '' variables < /proc/$(pgrep -x ibacm)/environ
  pkill -x ibacm; while pgrep -x ibacm > /dev/null; do sleep 0.02; done
  env -i "\${variables[@]}" FROM_UNIT=1 setsid -f ibacm -P &> /dev/null ;;
*) exit 1 ;;
esac`;

fabricSuite("on an administered machine", () => {
  let kept;
  beforeAll(() => {
    kept = inFabric(`
      cat > $OUT/bin/systemctl <<'END'\n${SYSTEMCTL}\nEND
      chmod +x $OUT/bin/systemctl
      trace unit acm --level verbose --restart; acm_level > $OUT/levels; finish unit; acm_level >> $OUT/levels
      cp /run/restarts $OUT; tr '\\0' '\\n' < /proc/$(pgrep -x ibacm)/environ > $OUT/environment

      install -d -o 4242 -g 4242 /run/admin
      { cat /etc/passwd; echo 'admin:x:4242:4242::/run/admin:/bin/sh'; } > /run/passwd; mount --bind /run/passwd /etc/passwd
      SUDO_UID=4242 keep saved rtrace profile save mine ipoib:mcast
      find /run/admin -mindepth 1 -printf '%U %P\\n' > $OUT/owners`);
  });

  test("a daemon that systemd owns is restarted through it, both times", () => {
    expect(linesIn(kept.file("restarts"))).toEqual(["restart ibacm.service", "restart ibacm.service"]);
    expect(linesIn(kept.file("levels"))).toEqual(["2", "0"]);
    expect(kept.file("environment")).toContain("FROM_UNIT=1");
    expect(kept("unit").err).toContain("every setting is back");
  });

  test("a profile saved under sudo is the user's own", () => {
    const paths = [".config", ".config/rtrace", ".config/rtrace/profiles", ".config/rtrace/profiles/mine.toml"];
    expect(linesIn(kept.file("owners"))).toEqual(paths.map((path) => `4242 ${path}`));
  });
});
