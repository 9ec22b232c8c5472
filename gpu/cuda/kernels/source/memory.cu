// A thread for each chunk. Either side may be pinned host memory; with no src it
// writes zeros. Within one kind bits are only moved, so integers pass unchanged.
KERNEL(copy, Pair, 8) {
  long long row, col;
  if (!own_chunk(p.dst, row, col)) return;
  if (p.src.bfloat16) {  // a store would round, and so change a NaN
    unsigned long long to = address(p.dst, row, col), from = address(p.src, row, col);
    if (col + CHUNK <= p.dst.cols && (to | from) % 16 == 0) {
      *global<uint4>(to) = *global<uint4>(from);
    } else {
      EACH(i, CHUNK) if (col + i < p.dst.cols) global<unsigned short>(to)[i] = global<unsigned short>(from)[i];
    }
    return;
  }
  float x[CHUNK] = {};
  if (p.src.address) load(p.src, row, col, x);
  store(p.dst, row, col, x);
}
