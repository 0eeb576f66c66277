package topology

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// someTasks draws the partition counts of two stages, and a share of their tasks in any order.
func someTasks(seed uint64) (tasks []TaskID, partitions map[string]int32) {
	random := rand.New(rand.NewPCG(seed, 0))
	partitions = map[string]int32{"a": 1 + random.Int32N(150), "b": 1 + random.Int32N(20)}
	share := []float64{0.1, 0.6, 0.97, 1}[seed%4]
	for _, stage := range []string{"a", "b"} {
		for partition := range partitions[stage] {
			if random.Float64() < share {
				tasks = append(tasks, TaskID{stage, partition})
			}
		}
	}
	random.Shuffle(len(tasks), func(i, j int) { tasks[i], tasks[j] = tasks[j], tasks[i] })
	return tasks, partitions
}

func TestACoverIsTheFewestAndNarrowestBlocksThatHoldExactlyTheTasks(t *testing.T) {
	for seed := range uint64(200) {
		tasks, partitions := someTasks(seed)
		held := map[TaskID]int{}
		for _, block := range Cover(tasks, func(stage string) int32 { return partitions[stage] }) {
			members := block.Tasks(partitions[block.Stage])
			for _, task := range members {
				held[task]++
			}
			if !slices.Contains(slices.Collect(Path(members[0])), block) || int32(len(members)) <= block.Width/2 {
				t.Fatalf("seed %d: %v is not aligned, or is wider than its %d tasks need", seed, block, len(members))
			}
			for wider := range Path(members[0]) {
				more := wider.Tasks(partitions[block.Stage])
				if len(more) > len(members) && !slices.ContainsFunc(more, func(task TaskID) bool { return !slices.Contains(tasks, task) }) {
					t.Fatalf("seed %d: %v would do for %v and more", seed, wider, block)
				}
			}
		}
		if len(held) != len(tasks) || slices.ContainsFunc(tasks, func(task TaskID) bool { return held[task] != 1 }) {
			t.Fatalf("seed %d: the cover of %v holds %v", seed, tasks, held)
		}
	}
}

func TestPathsAreExactlyTheBlocksThatHoldOneOfTheTasks(t *testing.T) {
	for seed := range uint64(200) {
		tasks, _ := someTasks(seed)
		paths, want := Paths(tasks), 0
		for _, stage := range []string{"a", "b"} {
			for width := int32(1); width <= MaxBlockWidth; width *= 2 {
				for first := int32(0); first < 200; first += width {
					block := Block{stage, first, width}
					holds := slices.ContainsFunc(tasks, func(task TaskID) bool {
						return task.Stage == stage && first <= task.Partition && task.Partition < first+width
					})
					if slices.Contains(paths, block) != holds || slices.ContainsFunc(tasks, block.Holds) != holds {
						t.Fatalf("seed %d: %v holds a task: %t. Paths or Holds says otherwise", seed, block, holds)
					}
					if holds {
						want++
					}
				}
			}
		}
		if len(paths) != want {
			t.Fatalf("seed %d: %d blocks, want %d", seed, len(paths), want)
		}
	}
}

func TestAPathStartsAtTheReleasedIDOfItsTask(t *testing.T) {
	var ids []string
	for block := range Path(TaskID{"s", 77}) {
		ids = append(ids, block.TransactionalID("app"))
	}
	want := []string{"app:s:77", "app:s:76-77", "app:s:76-79", "app:s:72-79", "app:s:64-79", "app:s:64-95", "app:s:64-127"}
	if !slices.Equal(ids, want) {
		t.Errorf("got %v, want %v", ids, want)
	}
}
