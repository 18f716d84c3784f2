// Loaded before every test run: nothing that a test does may reach the user's own profiles or sessions.
import { afterAll } from "bun:test";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const folder = mkdtempSync(join(tmpdir(), "rtrace-test-"));
// Some tests run rtrace as another user.
chmodSync(folder, 0o711);
process.env.RTRACE_TEST_FOLDER = folder;
process.env.RTRACE_HOME = join(folder, "home");
process.env.TZ = "UTC";
afterAll(() => process.env.KEEP || rmSync(folder, { recursive: true, force: true }));
