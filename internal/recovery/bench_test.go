package recovery_test

import (
	"crypto/ed25519"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func verifyTime(b *testing.B) time.Duration {
	const rounds = 2000
	public, private, _ := ed25519.GenerateKey(nil)
	message := make([]byte, 64)
	signature, start := ed25519.Sign(private, message), time.Now()
	for range rounds {
		if !ed25519.Verify(public, message, signature) {
			b.Fatal("the signature does not verify")
		}
	}
	return time.Since(start) / rounds
}

// BenchmarkPrepareAndApprove gives the elapsed time of a decision in units of one signature check on one core.
func BenchmarkPrepareAndApprove(b *testing.B) {
	const size = 2000
	for b.Loop() {
		b.StopTimer()
		l, runs := quarantined(b, size)
		file := raise(runs...)
		b.StartTimer()
		l.Approved(file)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*size)/float64(verifyTime(b)), "verifies/decision")
}

// peakHeap returns the most live heap that work adds, as the collector sees it, in MiB.
func peakHeap(work func()) float64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	live := func() float64 {
		metrics.Read(sample)
		return float64(sample[0].Value.Uint64()) / (1 << 20)
	}
	runtime.GC()
	base, done, result := live(), make(chan struct{}), make(chan float64)
	go func() {
		for peak := base; ; peak = max(peak, live()) {
			select {
			case <-done:
				result <- peak - base
				return
			case <-time.After(time.Millisecond):
			}
		}
	}()
	func() {
		defer close(done)
		work()
	}()
	return <-result
}

// BenchmarkPeakHeap compares a corrections file with one ten times larger.
func BenchmarkPeakHeap(b *testing.B) {
	const size = 2000
	for b.Loop() {
		l, runs := quarantined(b, 11*size)
		peak := func(file string) float64 {
			defer runtime.KeepAlive(file)
			return peakHeap(func() { l.Approved(file) })
		}
		small, large := peak(raise(runs[:size]...)), peak(raise(runs[size:]...))
		b.ReportMetric(small, "MiB-small")
		b.ReportMetric(large, "MiB-large")
		b.ReportMetric(large/small, "large/small")
	}
}
