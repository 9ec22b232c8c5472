// A thread for each sum, which adds its bag's rows in their order, as the host does.
KERNEL(sum_bags, Bags, 8) {
  long long bag = thread_number() / p.sums.cols, col = thread_number() % p.sums.cols;
  if (bag >= p.sums.rows) return;
  int start = bag > 0 ? integer(p.ends, 0, bag - 1) : 0, end = integer(p.ends, 0, bag);
  require(trail, start >= 0 && end <= p.ids.cols);
  float sum = real(p.bias, 0, col);
  for (int place = start; place < end; place++) {
    int id = integer(p.ids, 0, place);
    require(trail, id >= 0 && id < p.rows.rows);
    sum += real(p.rows, id, col);
  }
  real(p.sums, bag, col) = sum * real(p.scales, 0, bag);
}
