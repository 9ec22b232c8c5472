#include "slabs.cuh"

// A thread for each chunk of the output.
KERNEL(embed, Embed, 8) {
  long long row, col;
  if (!own_chunk(p.out, row, col)) return;
  int id = integer(p.ids, 0, row), position = integer(p.positions, 0, row), key = dropout_key(p.dropout, row);
  require(trail, id < p.table.rows && position >= 0 && position < p.sinusoids.rows);
  float x[CHUNK], token[CHUNK];
  load<EXACT>(p.sinusoids, position, col, x);
  load<EXACT>(p.table, id, col, id >= 0 ? p.table.cols : 0, token);
  EACH(i, CHUNK) x[i] += p.scale * token[i];
  drop(p.dropout, key, col, x);
  store<WORKING>(p.out, row, col, x);
}

// A block for each slab of each segment, so no two write one element.
KERNEL(embed_backward, EmbedBackward, 8) {
  constexpr int AT_ONCE = 2;
  Slab at = own_slab(p.d_out.cols, blockIdx.x);
  int id = integer(p.segments, at.task, 0), end = integer(p.segments, at.task + 1, 1);
  float sum[CHUNK] = {};
  for (int first = integer(p.segments, at.task, 1) + at.row; first < end; first += AT_ONCE * SLAB_ROWS) {
    float x[AT_ONCE][CHUNK];
    int keys[AT_ONCE];
    EACH(r, AT_ONCE) {
      int place = first + r * SLAB_ROWS, row = integer(p.sorted_rows, 0, min(place, end - 1));
      load<WORKING>(p.d_out, row, at.col, place < end ? p.d_out.cols : 0, x[r]);
      keys[r] = dropout_key(p.dropout, row);
    }
    EACH(r, AT_ONCE) {
      drop(p.dropout, keys[r], at.col, x[r]);
      EACH(i, CHUNK) sum[i] += x[r][i];
    }
  }
  if (slab_total(sum)) add_to(p.d_table, id, at.col, p.scale, sum);
}
