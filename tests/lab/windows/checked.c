/* Prints as a checked build of IBSP does: prefix and message in two calls to OutputDebugString. */
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

int main(void) {
  printf("level=%s flags=%s\n", getenv("IBWSD_DBG_LEVEL"), getenv("IBWSD_DBG_FLAGS"));
  OutputDebugStringA("0x1a4:[IBSP]:IBSPConnect() [\n");
  OutputDebugStringA("0x1a4:[IBSP]:IBSPConnect(): ");
  /* Another thread gets in between the two calls. */
  OutputDebugStringA("0x1b0:[IBSP]:ib_cq_comp() !ERROR!: ");
  OutputDebugStringA("connecting to port 5001\n");
  OutputDebugStringW(L"completion failed, err=10054\n");
  OutputDebugStringA("0x1a4:[IBSP]:IBSPConnect() ]\n");
  return 3;
}
