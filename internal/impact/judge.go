package impact

import (
	"slices"

	"github.com/glassbox/glassbox/internal/receipt"
)

// PolicyVersion names the rules that [Judge] applies.
const PolicyVersion = "glassbox.materiality.v2"

// State is what a change means for one receipt.
type State string

// The values of [State].
const (
	Unaffected State = "UNAFFECTED"
	Stale      State = "STALE"
	AtRisk     State = "AT_RISK"
	Unknown    State = "UNKNOWN"
	Superseded State = "SUPERSEDED"
)

// Finding is the policy's answer, with the evidence that it rests on, sorted by ID.
type Finding struct {
	MatchedEvidenceIDs []string `json:"matched_evidence_ids"`
	Reason             string   `json:"reason_code"`
	State              State    `json:"state"`
}

// Quarantines reports whether the decision is no longer to be trusted.
func (f Finding) Quarantines() bool {
	return f.State == Stale || f.State == AtRisk || f.State == Unknown
}

type items []*receipt.Evidence

func (all items) where(keep func(*receipt.Evidence) bool) items {
	var kept items
	for _, e := range all {
		if keep(e) {
			kept = append(kept, e)
		}
	}
	return kept
}

func (all items) inState(state receipt.State) items {
	return all.where(func(e *receipt.Evidence) bool { return e.State == state })
}

func finding(state State, reason string, named items) Finding {
	ids := make([]string, len(named))
	for i, e := range named {
		ids[i] = e.ID
	}
	slices.Sort(ids)
	return Finding{State: state, Reason: reason, MatchedEvidenceIDs: ids}
}

// Judge says what a change means for a receipt with that evidence and that claim about its fields.
func Judge(evidence []receipt.Evidence, lineage receipt.FieldLineage, superseded bool, c Change) Finding {
	if superseded {
		return finding(Superseded, "RECEIPT_ALREADY_SUPERSEDED", nil)
	}
	if len(evidence) == 0 {
		return finding(Unknown, "NO_RECORDED_DEPENDENCIES", nil)
	}
	all := make(items, len(evidence))
	for i := range evidence {
		all[i] = &evidence[i]
	}
	onEntity := all.where(func(e *receipt.Evidence) bool { return e.DataHubURN != nil && *e.DataHubURN == c.EntityURN })
	if len(onEntity) == 0 {
		if unresolved := all.where((*receipt.Evidence).Unresolved); len(unresolved) > 0 {
			return finding(Unknown, "UNRESOLVED_DEPENDENCY_PREVENTS_ASSET_EXCLUSION", unresolved)
		}
		return finding(Unaffected, "CHANGED_ASSET_NOT_IN_RESOLVED_INFLUENCE_SET", nil)
	}
	// Two paths that look alike may be different fields after all, so a loose match may add a quarantine but never
	// take one away.
	loose := c.judgeEntity(onEntity, lineage, overlapsField)
	if !loose.Quarantines() && c.SchemaFieldURN != nil {
		if exact := c.judgeEntity(onEntity, lineage, sameField); exact.Quarantines() {
			return exact
		}
	}
	return loose
}

// match returns the items inside the change's window that are on its field or, failing that, on its entity.
func (c Change) match(onEntity items, isField func(a, b string) bool) (matched items, byField bool) {
	onField := onEntity.where(func(e *receipt.Evidence) bool {
		return c.SchemaFieldURN != nil && e.SchemaFieldURN != nil && isField(*c.SchemaFieldURN, *e.SchemaFieldURN)
	})
	if len(onField) == 0 {
		return onEntity.where(c.couldAffect), false
	}
	if matched = onField.where(c.couldAffect); len(matched) > 0 {
		return matched, true
	}
	return onEntity.where(func(e *receipt.Evidence) bool { return e.SchemaFieldURN == nil && c.couldAffect(e) }), false
}

func (c Change) judgeEntity(onEntity items, lineage receipt.FieldLineage, isField func(a, b string) bool) Finding {
	matched, byField := c.match(onEntity, isField)
	unknown, observed := matched.inState(receipt.StateUnknown), matched.inState(receipt.Observed)
	otherField := !byField && c.SchemaFieldURN != nil
	switch {
	case len(matched) == 0:
		return finding(Unaffected, "OBSERVED_OUTSIDE_CHANGE_WINDOW", nil)
	case len(unknown) > 0 && byField:
		return finding(Unknown, "EXACT_DEPENDENCY_STATE_UNKNOWN", unknown)
	case len(unknown) > 0:
		return finding(Unknown, "MATCHED_ASSET_DEPENDENCY_STATE_UNKNOWN", unknown)
	case !byField && (c.Kind == OwnershipChanged || c.Kind == DescriptionFormattingChanged):
		return c.Kind.judge(matched)
	case otherField && lineage.ProvesUnlistedUnused():
		return finding(Unaffected, "COMPLETE_FIELD_LINEAGE_PROVES_FIELD_UNUSED", matched)
	case otherField:
		return finding(AtRisk, "FIELD_LINEAGE_INCOMPLETE_OR_WILDCARD_UNKNOWN", matched)
	case len(observed) == 0:
		return finding(AtRisk, "MATCHED_DEPENDENCY_NOT_OBSERVED", matched)
	}
	return c.Kind.judge(observed)
}

func (k Kind) judge(matched items) Finding {
	switch k {
	case OwnershipChanged:
		return finding(Unaffected, "OWNERSHIP_CHANGE_ROUTING_ONLY", matched)
	case DescriptionFormattingChanged:
		return finding(Unaffected, "DESCRIPTION_FORMATTING_NON_MATERIAL", matched)
	case SchemaFieldAdded:
		return finding(AtRisk, "FIELD_ADDITION_MAY_AFFECT_WILDCARD", matched)
	case GlossaryDefinitionChanged:
		return staleIfBinding(matched, "OBSERVED_SEMANTIC_CONSTRAINT_CHANGED", "SEMANTIC_REFERENCE_MATERIALITY_UNPROVEN")
	case FreshnessIncident:
		return staleIfBinding(matched, "OBSERVED_FRESHNESS_CONSTRAINT_VIOLATED", "FRESHNESS_REQUIREMENT_NOT_RECORDED")
	case SchemaFieldRemoved, SchemaFieldRenamed, SchemaFieldTypeChanged, SchemaChanged, AssetDeprecated, AssertionFailed,
		DocumentSuperseded, ComponentDeprecated, DataCorrected:
		return finding(Stale, "OBSERVED_MATERIAL_DEPENDENCY_CHANGED", matched)
	default:
		return finding(Unknown, "UNSUPPORTED_CHANGE_MATERIALITY", matched)
	}
}

func staleIfBinding(matched items, staleReason, riskReason string) Finding {
	binding := matched.where(func(e *receipt.Evidence) bool {
		return e.Role == receipt.RoleConstraint || e.Role == receipt.RolePolicy
	})
	if len(binding) > 0 {
		return finding(Stale, staleReason, binding)
	}
	return finding(AtRisk, riskReason, matched)
}
