package cpu

import "math"

// draw returns the winner of a row's gpu.Sampler, given its mixed probabilities.
func (j *topKJob) draw(r int, parts []float32, t *thread) int {
	j.exclude(parts, 0)
	total := sum64(parts)
	if j.temperature != 1 || !(total >= leastRanked) {
		j.everyScore(r, parts, t)
		j.exclude(parts, float32(math.Inf(-1)))
		largest, _ := t.maxAndSum(parts)
		t.affine(parts, parts, 1, -largest)
		t.exp(parts, parts, 1/j.temperature, 0)
		total = sum64(parts)
	}
	point, end := (float64(uint32(j.randoms.data[r]))+0.5)/(1<<32)*total, 0.0
	for id, part := range parts {
		if end += float64(part); end > point {
			return id
		}
	}
	return j.firstRanked // the scores are not finite
}

// exclude gives a value to the tokens that may not win.
func (j *topKJob) exclude(parts []float32, value float32) {
	for id := range j.firstRanked {
		if id > 0 || !j.mayEnd {
			parts[id] = value
		}
	}
}

func sum64(x []float32) (sum float64) {
	for _, value := range x {
		sum += float64(value)
	}
	return sum
}
