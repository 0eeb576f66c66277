// Package cost prices a day of the sum workload in several ways, for docs/cost.md.
// After changing an input, run go test -C tests ./cost -update.
package cost

import (
	"math"

	"github.com/wadi-streams/wadi/internal/price"
)

// Measurements, from docs/performance.md.
const (
	// Records per CPU-second.
	wadiSpeed    = 1_230_000
	shippedSpeed = 99_400
	tunedSpeed   = 440_000
	// wireBytes is what a record costs in and out of a sandbox, uncompressed.
	wireBytes = 172
	// gatheredShare is the part of the time that is billed at a low rate when records may wait a second.
	gatheredShare = 0.017
)

// Assumptions.
const (
	// gatheredUpTo is the rate above which no saving is counted for that wait.
	gatheredUpTo = 10_000
	// fill is how full each worker is allowed to be. It is where Wadi splits a slot.
	fill = 0.8
	// changelogBytes is what each record adds towards a snapshot, which takes snapshotWrites requests.
	changelogBytes, snapshotWrites = 53, 3
)

// Sizes.
const (
	sandboxGB             = 1769.0 / 1024
	sandboxBytesPerSecond = 78e6
	snapshotBytes         = 64 << 20
	leaseSeconds          = 60
	streamsGBPerCPU       = 2

	hour       = 3600
	daySeconds = 24 * hour
)

// A day has input at one rate for some hours, and none for the rest.
type day struct{ rate, hours float64 }

func (d day) seconds() float64 { return d.hours * hour }
func (d day) records() float64 { return d.rate * d.seconds() }

// fargate returns the price of a second.
func fargate(cpus, gb float64) float64 {
	return cpus*price.FargateCPUSecond + gb*price.FargateGBSecond
}

var coordinatorDay = fargate(0.25, 0.5) * daySeconds

// sandboxSpeed is records a second, by CPU or network, whichever fills first.
const sandboxSpeed = min(wadiSpeed, sandboxBytesPerSecond/float64(wireBytes))

// wadi pays for its sandboxes for as long as input keeps coming, however little.
func wadi(d day) float64 {
	sandboxes := math.Ceil(d.rate / (fill * sandboxSpeed))
	return wadiWith(d, sandboxes, sandboxes/leaseSeconds)
}

// wadiGathering lets a record wait a second.
func wadiGathering(d day) float64 {
	if d.rate > gatheredUpTo {
		return wadi(d)
	}
	return wadiWith(d, gatheredShare, 1)
}

func wadiWith(d day, billedShare, invocationsPerSecond float64) float64 {
	lambda := billedShare*sandboxGB*price.LambdaGBSecond + invocationsPerSecond*price.LambdaRequest
	snapshots := d.records() * changelogBytes / snapshotBytes
	return coordinatorDay + lambda*d.seconds() + snapshots*snapshotWrites*price.S3Write
}

// streamsSecond returns the price of a second of enough Fargate for a rate.
func streamsSecond(rate, speed float64) float64 {
	need := rate / (fill * speed)
	for _, small := range []float64{0.25, 0.5} {
		if need <= small {
			return fargate(small, streamsGBPerCPU)
		}
	}
	return fargate(math.Ceil(need), math.Ceil(need)*streamsGBPerCPU)
}

// streams is sized for the peak, all day.
func streams(speed float64) func(day) float64 {
	return func(d day) float64 { return streamsSecond(d.rate, speed) * daySeconds }
}

// perfectlyScaled resizes at once and for nothing.
func perfectlyScaled(second func(rate float64) float64) func(day) float64 {
	return func(d day) float64 { return second(d.rate)*d.seconds() + second(0)*(daySeconds-d.seconds()) }
}

var (
	streamsScaled = perfectlyScaled(func(rate float64) float64 { return streamsSecond(rate, tunedSpeed) })
	// flink is taken to be as fast as tuned Kafka Streams, and pays for one more unit that orchestrates.
	flink = perfectlyScaled(func(rate float64) float64 {
		return (max(1, math.Ceil(rate/(fill*tunedSpeed))) + 1) * price.FlinkKPUHour / hour
	})
)

// trigger counts only DynamoDB's writes, one for each record.
func trigger(d day) float64 { return d.records() * price.DynamoDBWrite }

// breakEven returns the hours of input a day at which two ways cost the same. Both are linear in
// those hours. It is over 24 if the first is always the cheaper, and 0 if it never is.
func breakEven(rate float64, first, second func(day) float64) float64 {
	saving := func(hours float64) float64 { return second(day{rate, hours}) - first(day{rate, hours}) }
	switch idle, busy := saving(0), saving(24); {
	case idle <= 0:
		return 0
	case busy >= 0:
		return math.Inf(1)
	default:
		return 24 * idle / (idle - busy)
	}
}
