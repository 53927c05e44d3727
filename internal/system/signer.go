package system

import (
	"time"

	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/signing"
	"github.com/glassbox/glassbox/internal/trust"
)

// Signer returns the home's key for a role, if what that key alone signs now would count.
func (s *System) Signer(role trust.Role, now time.Time) (signing.Key, error) {
	key, err := s.Home.Key(role)
	if err != nil {
		return key, err
	}
	policies, err := s.Home.Trust()
	if err != nil {
		return key, err
	}
	if err := Judge(policies, role, key, now).Err(); err != nil {
		return key, fault.Refusedf("this home's %s key %s cannot sign: %w", role, key.ID, err).
			Next("see `glassbox trust list`, and put a trusted key in %s", s.Home.KeyPath(role))
	}
	return key, nil
}

// Judge says what a role's policy makes of a key, before it signs anything.
func Judge(policies trust.Policies, role trust.Role, key signing.Key, now time.Time) trust.Verdict {
	return policies.For(role).Judge([]signing.Signature{{KeyID: key.ID, PublicKey: key.PublicKey()}}, trust.Admission, now)
}
