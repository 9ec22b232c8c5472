package routing

import "chorus/internal/run/settings"

// One model reads the corpus in the plain order.
func init() { register(settings.Single, func(c Corpus) Strategy { return c.Order }) }
