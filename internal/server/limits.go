package server

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// DefaultRate is how many requests a second one token may make.
const DefaultRate = 200_000

// docs/serving.md states these.
const (
	maxHeaderBytes      = 64 << 10
	maxJSONBytes        = 1 << 20
	maxIntakeBytes      = 32 << 20
	maxCorrectionsBytes = 256 << 20
	maxIntakeItems      = 100_000
	largeUploadsAtOnce  = 2 // of those over maxJSONBytes
	maxRefs             = 1000
	defaultPage         = 100
	maxPage             = 500

	headerTimeout = 10 * time.Second
	readTimeout   = 5 * time.Minute
	writeTimeout  = 15 * time.Minute
	idleTimeout   = 2 * time.Minute
	drainTimeout  = 25 * time.Second
	commitTimeout = time.Minute

	wrongTokensASecond, wrongTokensAtOnce = 1, 30
	maxBuckets                            = 10_000
)

// buckets limits the rate of each of many keys, in bounded memory.
type buckets struct {
	perSecond, burst int

	mutex sync.Mutex
	byKey map[string]*rate.Limiter
}

func (b *buckets) allow(key string) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	bucket := b.byKey[key]
	if bucket == nil {
		if b.byKey == nil || len(b.byKey) >= maxBuckets {
			b.byKey = map[string]*rate.Limiter{}
		}
		bucket = rate.NewLimiter(rate.Limit(b.perSecond), b.burst)
		b.byKey[key] = bucket
	}
	return bucket.Allow()
}
