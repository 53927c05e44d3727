package recovery

import (
	"cmp"
	"context"

	"github.com/glassbox/glassbox/internal/approval"
	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/signing"
	"github.com/glassbox/glassbox/internal/store"
	"github.com/glassbox/glassbox/internal/system"
	"github.com/glassbox/glassbox/internal/vault"
)

// Revocation is what came of revoking a batch.
type Revocation struct {
	BatchID     string   `json:"batch_id"`
	ApprovalIDs []string `json:"revoked"`
	Stopped     int      `json:"jobs_stopped"` // those that were not sealed yet
}

// ProposeRevocations returns what an approver is to sign to revoke a batch: one for each approval not revoked yet.
func ProposeRevocations(ctx context.Context, sys *system.System, batchRef, issuer, words string) ([]approval.Revocation, error) {
	if err := cmp.Or(checkIssuer(issuer), checkReason(words)); err != nil {
		return nil, err
	}
	batch, err := sys.Store.Batch(ctx, batchRef)
	if err != nil {
		return nil, err
	}
	d, err := openDesk(ctx, sys)
	if err != nil {
		return nil, err
	}
	approvals, err := d.approvals(ctx, batch)
	if err == nil && len(approvals) == 0 {
		err = fault.Refusedf("batch %s was never approved, so nothing of it can run", canon.Short(batch.ID))
	}
	var revocations []approval.Revocation
	for _, a := range approvals {
		if a.State != Revoked {
			revocations = append(revocations, approval.Revocation{
				ApprovalID: a.ID, Issuer: issuer, IssuedAt: canon.At(d.now), ReasonDigest: approval.ReasonDigest(words),
			})
		}
	}
	return revocations, err
}

// SubmitRevocations stores signed revocations of a batch's approvals, and stops every job that is not sealed.
func SubmitRevocations(
	ctx context.Context, sys *system.System, batchRef string, signed []*signing.Signed[approval.Revocation], words string,
) (Revocation, error) {
	if err := checkReason(words); err != nil {
		return Revocation{}, err
	}
	for _, revocation := range signed {
		if revocation.Payload().ReasonDigest != approval.ReasonDigest(words) {
			return Revocation{}, errOtherReason
		}
		if err := checkIssuer(revocation.Payload().Issuer); err != nil {
			return Revocation{}, err
		}
	}
	batch, err := sys.Store.Batch(ctx, batchRef)
	if err != nil {
		return Revocation{}, err
	}
	d, err := openDesk(ctx, sys)
	if err != nil {
		return Revocation{}, err
	}
	approvals, err := sys.Store.Approvals(ctx, batch.Seq)
	if err != nil {
		return Revocation{}, err
	}
	result := Revocation{BatchID: batch.ID}
	for _, revocation := range signed {
		if err := d.revoke(ctx, approvals, revocation); err != nil {
			return result, err
		}
		result.ApprovalIDs = append(result.ApprovalIDs, revocation.Payload().ApprovalID)
	}
	if result.Stopped, err = sys.Store.RefuseLapsed(ctx); err != nil {
		return result, err
	}
	// The words come last: a vault that is down must not delay a stop.
	return result, sys.Vault.Put(ctx, vault.ReasonRecord(words))
}

func (d desk) revoke(ctx context.Context, approvals []store.Approval, revocation *signing.Signed[approval.Revocation]) error {
	if err := d.checkSigners(revocation.Signatures()...); err != nil {
		return err
	}
	for _, a := range approvals {
		if a.ID == revocation.Payload().ApprovalID {
			return d.sys.Store.Revoke(ctx, a.Seq, revocation)
		}
	}
	return fault.NotFoundf("the batch has no approval %s", revocation.Payload().ApprovalID)
}

// Revoke proposes, signs and submits.
func Revoke(ctx context.Context, sys *system.System, batchRef string, key signing.Key, words string) (Revocation, error) {
	proposed, err := ProposeRevocations(ctx, sys, batchRef, key.ID, words)
	if err != nil {
		return Revocation{}, err
	}
	signed := make([]*signing.Signed[approval.Revocation], len(proposed))
	for i, revocation := range proposed {
		if signed[i], err = approval.RevocationFormat.Seal(revocation, key); err != nil {
			return Revocation{}, err
		}
	}
	return SubmitRevocations(ctx, sys, batchRef, signed, words)
}
