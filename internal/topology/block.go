package topology

import (
	"fmt"
	"iter"
	"slices"
)

// MaxBlockWidth is the most tasks that commit together.
const MaxBlockWidth = 64

// A Block is an aligned range of one stage's tasks, which has a transactional id and commits as one.
// Its width is a power of two, and First is a multiple of it. It may reach past the stage's last task.
type Block struct {
	Stage        string
	First, Width int32
}

// BlockOf returns the block of the given width that holds a task.
func BlockOf(task TaskID, width int32) Block {
	return Block{task.Stage, task.Partition &^ (width - 1), width}
}

func (b Block) String() string {
	if b.Width == 1 {
		return TaskID{b.Stage, b.First}.String()
	}
	return fmt.Sprintf("%s/%d-%d", b.Stage, b.First, b.First+b.Width-1)
}

// TransactionalID returns the id under which the block commits. No name holds a colon, so two apps never share an id.
func (b Block) TransactionalID(app string) string {
	if b.Width == 1 {
		return fmt.Sprintf("%s:%s:%d", app, b.Stage, b.First)
	}
	return fmt.Sprintf("%s:%s:%d-%d", app, b.Stage, b.First, b.First+b.Width-1)
}

// Holds reports whether a task lies in the block.
func (b Block) Holds(task TaskID) bool { return BlockOf(task, b.Width) == b }

// Tasks returns the block's tasks in a stage of so many partitions.
func (b Block) Tasks(partitions int32) (tasks []TaskID) {
	for p := b.First; p < min(b.First+b.Width, partitions); p++ {
		tasks = append(tasks, TaskID{b.Stage, p})
	}
	return tasks
}

// Path yields the seven blocks that hold a task, from its own to the widest.
func Path(task TaskID) iter.Seq[Block] {
	return func(yield func(Block) bool) {
		for width := int32(1); width <= MaxBlockWidth && yield(BlockOf(task, width)); {
			width *= 2
		}
	}
}

// Paths returns every block that holds one of the tasks. Once all of them are fenced, nobody can commit for those tasks.
func Paths(tasks []TaskID) (blocks []Block) {
	seen := map[Block]bool{}
	for _, task := range tasks {
		for block := range Path(task) {
			if !seen[block] {
				seen[block], blocks = true, append(blocks, block)
			}
		}
	}
	return blocks
}

// Cover returns the fewest blocks that hold exactly the given tasks, in the order of their first mention.
// None is wider than it need be. The function gives a stage's partition count.
func Cover(tasks []TaskID, partitions func(stage string) int32) (blocks []Block) {
	left := map[TaskID]bool{}
	for _, task := range tasks {
		left[task] = true
	}
	for _, task := range tasks {
		if !left[task] {
			continue
		}
		best, members := BlockOf(task, 1), []TaskID{task}
		for wider := range Path(task) {
			held := wider.Tasks(partitions(task.Stage))
			if slices.ContainsFunc(held, func(other TaskID) bool { return !left[other] }) {
				break
			}
			if len(held) > len(members) {
				best, members = wider, held
			}
		}
		for _, member := range members {
			delete(left, member)
		}
		blocks = append(blocks, best)
	}
	return blocks
}
