package record

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"io"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/glassbox/glassbox/internal/testenv"
)

// recordCredit records the credit scenario's decisions, over and over under new run IDs, in a new home.
func recordCredit(b *testing.B, count int, opts Options) time.Duration {
	lines, sys := testenv.SharedLines(b, "scenarios", "credit", "decisions.jsonl"), newSystem(b)
	addTool(b, sys, "credit.score", "1.0.0")
	addTool(b, sys, "credit.offer", "1.0.0")
	pipe, writer := io.Pipe()
	go func() {
		var err error
		for i := 0; i < count && err == nil; i++ {
			line := bytes.Replace(lines[i%len(lines)], []byte("application-"), fmt.Appendf(nil, "round-%d-", i/len(lines)), 1)
			_, err = writer.Write(append(line, '\n'))
		}
		writer.CloseWithError(err)
	}()
	start := time.Now()
	summary, err := Decisions(b.Context(), sys, pipe, opts)
	check(b, err)
	wantCounts(b, summary, count, 0, 0)
	return time.Since(start)
}

func timeOfVerify(b *testing.B) time.Duration {
	const rounds = 5000
	key, message := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), make([]byte, 64)
	public, signature, start := key.Public().(ed25519.PublicKey), ed25519.Sign(key, message), time.Now()
	for range rounds {
		if !ed25519.Verify(public, message, signature) {
			b.Fatal("the signature does not verify")
		}
	}
	return time.Since(start) / rounds
}

// BenchmarkRecord reports a decision's wall time in units of one ed25519.Verify.
func BenchmarkRecord(b *testing.B) {
	const count = 10_000
	var recording, verifying time.Duration
	for b.Loop() {
		verifying += timeOfVerify(b)
		recording += recordCredit(b, count, Options{}) / count
	}
	b.ReportMetric(float64(recording)/float64(verifying), "verifies/decision")
}

// BenchmarkRecordHeap compares the peak live heap for a file with that for one ten times its size.
func BenchmarkRecordHeap(b *testing.B) {
	peakFor := func(count int) (peak float64) {
		runtime.GC()
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		recordCredit(b, count, Options{Progress: func(int, int) {
			metrics.Read(sample)
			peak = max(peak, float64(sample[0].Value.Uint64()))
		}})
		return peak
	}
	for b.Loop() {
		small, large := peakFor(5000), peakFor(50_000)
		b.ReportMetric(large/(1<<20), "peak-MiB")
		b.ReportMetric(large/small, "peak-ratio-at-10x")
	}
}

// BenchmarkRecordWide compares a decision at the limits with one a tenth of its size. Linear cost gives 10.
func BenchmarkRecordWide(b *testing.B) {
	timeFor := func(items int) float64 {
		sys, text, start := newSystem(b), wide(items), time.Now()
		wantCounts(b, recordText(b, sys, text), 1, 0, 0)
		return float64(time.Since(start))
	}
	for b.Loop() {
		b.ReportMetric(timeFor(maxEvidence)/timeFor(maxEvidence/10), "cost-ratio-at-10x")
	}
}
