package schedule

import "time"

type alarm struct {
	at   time.Time
	slot *slot
}

// alarms is a heap. An alarm that its slot has replaced stays until its time.
type alarms []alarm

func (a *alarms) Len() int           { return len(*a) }
func (a *alarms) Less(i, j int) bool { return (*a)[i].at.Before((*a)[j].at) }
func (a *alarms) Swap(i, j int)      { (*a)[i], (*a)[j] = (*a)[j], (*a)[i] }
func (a *alarms) Push(x any)         { *a = append(*a, x.(alarm)) }

func (a *alarms) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
