package main

func squareSum() {
	x, sums := base("x"), newPartials(zero())
	loopOver("x").each(func(s step) {
		v := s.read(x)
		fmla(sums[s.part], v, v)
	})
	result("sum", sums.total())
}

func adam() {
	weights, gradient, mean, variance := base("weights"), base("gradient"), base("mean"), base("variance")
	gradientScale, epsilon := parameter("gradientScale"), parameter("epsilon")
	stepSize, varianceScale := parameter("stepSize"), parameter("varianceScale")
	beta1, beta2, rest1, rest2 := parameter("beta1"), parameter("beta2"), number(1), number(1)
	fsub(rest1, rest1, beta1)
	fsub(rest2, rest2, beta2)
	leastNormal := constant(0x1p-126)
	loopOver("weights").each(func(s step) {
		g, m, v := s.read(gradient), newVector(), newVector()
		fmul(g, g, gradientScale)
		fmul(m, g, rest1)
		fmla(m, s.read(mean), beta1)
		fmul(v, g, rest2)
		fmul(v, v, g)
		fmla(v, s.read(variance), beta2)
		drop(m, smaller(m, leastNormal))
		drop(v, smaller(v, leastNormal))
		s.write(mean, m)
		s.write(variance, v)
		fmul(v, v, varianceScale)
		fsqrt(v, v)
		fadd(v, v, epsilon)
		fdiv(m, m, v)
		weight := s.read(weights)
		fmls(weight, stepSize, m)
		s.write(weights, weight)
	})
}
