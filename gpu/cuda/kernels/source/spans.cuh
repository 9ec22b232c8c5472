// What both kinds of attention know of a span.

struct Span {
  int first_query, queries, first_key, keys;
};

DEVICE Span span_at(const Attention& p, const Trail& trail, long long n) {
  Span s = {integer(p.spans, n, 0), integer(p.spans, n, 1), integer(p.spans, n, 2), integer(p.spans, n, 3)};
  require(trail, s.queries > 0 && s.keys > 0 && s.first_query >= 0 && s.queries <= p.query.rows - s.first_query && s.first_key >= 0 &&
          s.keys <= (p.key_rows.address ? p.key_rows.cols : p.key.rows) - s.first_key);
  return s;
}
