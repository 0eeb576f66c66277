package checkpoint

import (
	"github.com/wadi-streams/wadi/internal/kafka"
	"github.com/wadi-streams/wadi/internal/topology"
)

// TransactionalID returns a block's id as a fence takes it.
func TransactionalID(app string, block topology.Block) kafka.TransactionalID {
	return kafka.TransactionalID{Name: block.TransactionalID(app), Group: app, Witness: witnessIn}
}

func witnessIn(offset kafka.Offset) kafka.Witness { return Decode(offset).Witness }
