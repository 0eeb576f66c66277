package local

import (
	"fmt"
	"time"

	"github.com/wadi-streams/wadi/internal/price"
	"github.com/wadi-streams/wadi/local/internal/s3host"
)

// A Bill is what the app has used of Lambda and S3, and what AWS would charge
// for it. It leaves out the coordinator, Kafka, and the storage of snapshots.
type Bill struct {
	// Billed adds up the time of all invocations, and GBSeconds is that times the function's memory.
	Billed      time.Duration
	GBSeconds   float64
	Invocations int
	// Sandboxes counts those created.
	Sandboxes int
	// S3 is zero if a service of your own replaces the embedded one.
	S3 S3Usage
	// Dollars is at list prices for arm64 in us-east-1, with no free tier.
	Dollars float64
}

// S3Usage counts requests to S3, failed ones included, and the bytes of their bodies.
type S3Usage struct {
	// Gets includes HEAD requests.
	Gets, Puts, Lists, Deletes int
	BytesUp, BytesDown         int64
}

// Requests returns the count of all kinds.
func (u S3Usage) Requests() int { return u.Gets + u.Puts + u.Lists + u.Deletes }

// Bill returns the totals since [Open]. An invocation counts once it has ended. It also works after Close.
func (r *Runner) Bill() Bill {
	used := r.Lambda.Usage()
	bill := Bill{Billed: used.Billed, Invocations: used.Invocations, Sandboxes: used.Sandboxes}
	if r.s3 != nil {
		s3 := r.s3.Usage()
		count := s3.Requests
		bill.S3 = S3Usage{
			Gets: count[s3host.Get] + count[s3host.Head], Puts: count[s3host.Put], Lists: count[s3host.List], Deletes: count[s3host.Delete],
			BytesUp: s3.BytesUp, BytesDown: s3.BytesDown,
		}
	}
	return bill.priced(r.function.MemoryMB, r.function.DiskMB, r.coordinator.TenantRouting)
}

func (b Bill) priced(memoryMB, diskMB int64, tenants bool) Bill {
	b.GBSeconds = float64(memoryMB) / 1024 * b.Billed.Seconds()
	b.Dollars = price.Function{MemoryMB: memoryMB, DiskMB: diskMB, Tenants: tenants}.Dollars(b.Billed, b.Invocations, b.Sandboxes) +
		float64(b.S3.Puts+b.S3.Lists)*price.S3Write + float64(b.S3.Gets)*price.S3Read
	return b
}

// Since returns what has been added to an earlier bill of the same runner.
func (b Bill) Since(earlier Bill) Bill {
	now, then := b.S3, earlier.S3
	return Bill{
		Billed: b.Billed - earlier.Billed, GBSeconds: b.GBSeconds - earlier.GBSeconds, Dollars: b.Dollars - earlier.Dollars,
		Invocations: b.Invocations - earlier.Invocations, Sandboxes: b.Sandboxes - earlier.Sandboxes,
		S3: S3Usage{
			Gets: now.Gets - then.Gets, Puts: now.Puts - then.Puts, Lists: now.Lists - then.Lists, Deletes: now.Deletes - then.Deletes,
			BytesUp: now.BytesUp - then.BytesUp, BytesDown: now.BytesDown - then.BytesDown,
		},
	}
}

// String gives the bill on one line.
func (b Bill) String() string {
	return fmt.Sprintf("$%.6f at AWS's list prices (Lambda: %.2f GB-s, invocations %d, sandboxes %d; S3: GET %d, PUT %d, LIST %d, DELETE %d, %.1f MB up, %.1f MB down)",
		b.Dollars, b.GBSeconds, b.Invocations, b.Sandboxes,
		b.S3.Gets, b.S3.Puts, b.S3.Lists, b.S3.Deletes, float64(b.S3.BytesUp)/1e6, float64(b.S3.BytesDown)/1e6)
}
