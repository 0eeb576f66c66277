package repair

import (
	"github.com/wadi-streams/wadi/internal/control"
	"github.com/wadi-streams/wadi/internal/manifest"
)

// The requests that a [Repairer] answers from afar.
var (
	PreviewOp = control.Op[Order, Plan]{Name: "preview", Role: control.Reader}
	ApplyOp   = control.Op[Order, Plan]{Name: "apply", Role: control.Operator}
	// DoingOp asks what a repair that has been under way for a while is doing.
	DoingOp  = control.Op[control.None, string]{Name: "doing", Role: control.Reader}
	PauseOp  = control.Op[[]manifest.Scope, Pauses]{Name: "pause", Role: control.Operator}
	ResumeOp = control.Op[[]manifest.Scope, Pauses]{Name: "resume", Role: control.Operator}
)

// An Order is a remedy in a request. One field is set.
type Order struct {
	Skip            *Skip            `json:"skip,omitempty"`
	AcceptLoss      *AcceptLoss      `json:"acceptLoss,omitempty"`
	EndTransaction  *EndTransaction  `json:"endTransaction,omitempty"`
	Reset           *Reset           `json:"reset,omitempty"`
	DropStore       *DropStore       `json:"dropStore,omitempty"`
	AdoptStore      *AdoptStore      `json:"adoptStore,omitempty"`
	AdoptStage      *AdoptStage      `json:"adoptStage,omitempty"`
	AdoptDeployment *AdoptDeployment `json:"adoptDeployment,omitempty"`
	AdoptTopics     *AdoptTopics     `json:"adoptTopics,omitempty"`
}

// Remedy returns the field that is set.
func (o Order) Remedy() (Remedy, error) {
	switch {
	case o.Skip != nil:
		return o.Skip, nil
	case o.AcceptLoss != nil:
		return o.AcceptLoss, nil
	case o.EndTransaction != nil:
		return o.EndTransaction, nil
	case o.Reset != nil:
		return o.Reset, nil
	case o.DropStore != nil:
		return o.DropStore, nil
	case o.AdoptStore != nil:
		return o.AdoptStore, nil
	case o.AdoptStage != nil:
		return o.AdoptStage, nil
	case o.AdoptDeployment != nil:
		return o.AdoptDeployment, nil
	case o.AdoptTopics != nil:
		return o.AdoptTopics, nil
	}
	return nil, control.Invalid.Errorf("the function knows no such repair: use the wadi command of the release that is deployed")
}
