package recovery

import (
	"cmp"
	"context"
	"slices"

	"github.com/glassbox/glassbox/internal/approval"
	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/quarantine"
	"github.com/glassbox/glassbox/internal/signing"
	"github.com/glassbox/glassbox/internal/store"
	"github.com/glassbox/glassbox/internal/system"
	"github.com/glassbox/glassbox/internal/vault"
)

// WriteOffRequest names the decisions to write off: by reference, or all of a campaign's that cannot be replayed.
type WriteOffRequest struct {
	Refs        []string
	CampaignRef string
	Replacement string // a reference to the decision that was made in its place, if there is one
	Reason      string
}

// WriteOff takes quarantined decisions out of the working queue, and returns how many were still in it. They stay
// quarantined, and their incident stays open.
func WriteOff(ctx context.Context, sys *system.System, key signing.Key, request WriteOffRequest) (written int, err error) {
	if err := checkReason(request.Reason); err != nil {
		return 0, err
	}
	d, err := openDesk(ctx, sys)
	if err != nil {
		return 0, err
	}
	if err := d.checkSigners(signing.Signature{KeyID: key.ID, PublicKey: key.PublicKey()}); err != nil {
		return 0, err
	}
	template := approval.WriteOff{Issuer: key.ID, IssuedAt: canon.At(d.now), ReasonDigest: approval.ReasonDigest(request.Reason)}
	if request.Replacement != "" {
		replacement, err := sys.Store.Resolve(ctx, request.Replacement)
		if err != nil {
			return 0, err
		}
		template.ReplacementID = &replacement.ID
	}
	if _, err := sys.Store.RefuseLapsed(ctx); err != nil {
		return 0, err
	}
	if err := sys.Vault.Put(ctx, vault.ReasonRecord(request.Reason)); err != nil {
		return 0, err
	}
	write := func(refs []store.Ref) error {
		writeOffs := make([]store.WriteOff, len(refs))
		for i, ref := range refs {
			template.ReceiptID, writeOffs[i].Ref = ref.ID, ref
			if writeOffs[i].Signed, err = approval.WriteOffFormat.Seal(template, key); err != nil {
				return fault.BadInputf("%w", err)
			}
		}
		added, err := sys.Store.WriteOff(ctx, writeOffs)
		written += added
		return err
	}
	if request.CampaignRef != "" {
		err = quarantine.EachPage(ctx, sys, quarantine.Filter{Campaign: request.CampaignRef, State: store.NotReplayable}, write)
		return written, err
	}
	refs, err := current(ctx, sys, request.Refs)
	if err == nil {
		err = write(refs)
	}
	return written, err
}

// current resolves references, following a run ID to its newest successor: that is the one that can be quarantined.
func current(ctx context.Context, sys *system.System, references []string) ([]store.Ref, error) {
	found, err := sys.Store.Current(ctx, references)
	if err != nil {
		return nil, err
	}
	var refs []store.Ref
	for _, reference := range references {
		ref, known := found[reference]
		if !known {
			_, err := sys.Store.Resolve(ctx, reference) // which says why
			return nil, cmp.Or(err, error(fault.NotFoundf("no decision is recorded as %.200q", reference)))
		}
		refs = append(refs, ref)
	}
	slices.SortFunc(refs, func(a, b store.Ref) int { return int(a.Seq - b.Seq) })
	return slices.Compact(refs), nil
}
