-- Finds the waiting jobs of an approval that has lapsed, without reading those of the others.
CREATE INDEX jobs_by_approval ON recovery_jobs (approval_seq, place) WHERE stage = 'AUTHORIZED';
