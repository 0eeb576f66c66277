package checkpoint

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A JobID names one piece of a job's work, such as one timer, and gives away no key.
type JobID struct{ Job, Work Tag }

func (id JobID) String() string { return fmt.Sprintf("%08x%08x", id.Job, id.Work) }

// ParseJobID reads what String returns.
func ParseJobID(text string) (JobID, error) {
	text = strings.TrimSpace(text)
	number, err := strconv.ParseUint(text, 16, 64)
	if err != nil || len(text) != 2*tagHexDigits || number == 0 {
		return JobID{}, errors.New("a job's id is 16 hexadecimal digits: copy the command from the task's halt")
	}
	return JobID{Tag(number >> 32), Tag(number)}, nil
}

// SkipJobOf returns the job that a task is to skip. The command writes it to only one of the task's inputs.
func SkipJobOf(checkpoints []Checkpoint) JobID {
	for _, c := range checkpoints {
		if c.SkipJob != (JobID{}) {
			return c.SkipJob
		}
	}
	return JobID{}
}
