-- The embedded catalog stands where DataHub would, so, like DataHub, it can be edited, and GlassBox checks it.
-- Each row counts the writes that it has had.
CREATE TABLE catalog_entries (
    seq      BIGSERIAL PRIMARY KEY,
    urn      TEXT COLLATE "C" NOT NULL UNIQUE,
    mark     BIGINT NOT NULL,
    writes   BIGINT NOT NULL,
    document TEXT NOT NULL
);

CREATE TABLE catalog_incidents (
    urn         TEXT COLLATE "C" PRIMARY KEY,
    entity_urn  TEXT NOT NULL,
    title       TEXT NOT NULL,
    description TEXT NOT NULL,
    started_at  TEXT NOT NULL,
    resolved    BOOLEAN NOT NULL,
    message     TEXT NOT NULL,
    writes      BIGINT NOT NULL
);
