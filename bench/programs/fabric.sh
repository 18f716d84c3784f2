# The rig runs only bash scripts.
exec "$BENCH_BUN" "$(dirname "$0")/fabric.ts"
