package schedule

import (
	"math/bits"
	"slices"

	"github.com/wadi-streams/wadi/internal/topology"
)

// cut returns the tasks that should leave a slot, or none if no cut would take any weight off it.
//
// It parts one aligned range of partitions from the rest, so that each side commits in few blocks. Of the
// ranges that are nearly as even as the best, it takes the widest. The lighter side leaves.
func cut(tasks []*task, weight func(*task) int64) (leaving []*task) {
	weigh := func(tasks []*task) (sum int64) {
		for _, t := range tasks {
			sum += weight(t)
		}
		return sum
	}
	total, ranges := weigh(tasks), alignedRanges(tasks)
	relief := func(inside []*task) int64 { return min(weigh(inside), total-weigh(inside)) }
	var enough int64
	for _, inside := range ranges {
		enough = max(enough, relief(inside))
	}
	if enough == 0 {
		return nil
	}
	// A task that outweighs all the others is rid of them at once, rather than by halves.
	if !slices.ContainsFunc(tasks, func(t *task) bool { return 2*weight(t) > total }) {
		enough -= enough / 3
	}
	inside := ranges[slices.IndexFunc(ranges, func(inside []*task) bool { return relief(inside) >= enough })]
	if 2*weigh(inside) < total {
		return inside
	}
	return slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return slices.Contains(inside, t) })
}

// alignedRanges returns the tasks of each aligned range, the widest first: in all stages together, and then in each alone.
func alignedRanges(tasks []*task) (ranges [][]*task) {
	for width := int32(topology.MaxBlockWidth); width > 0; width /= 2 {
		ranges = append(ranges, groupBy(tasks, func(t *task) int32 { return t.id.Partition / width })...)
		ranges = append(ranges, groupBy(tasks, func(t *task) topology.Block { return topology.BlockOf(t.id, width) })...)
	}
	return ranges
}

// distance grows with the width of the narrowest block that holds a task of each slot.
func (slot *slot) distance(other *slot) int {
	least := bits.UintSize
	for _, a := range slot.tasks {
		for _, b := range other.tasks {
			if a.id.Stage == b.id.Stage {
				least = min(least, bits.Len(uint(a.id.Partition^b.id.Partition)))
			}
		}
	}
	return least
}
