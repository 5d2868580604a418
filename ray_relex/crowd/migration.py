"""Bringing a campaign of an earlier format up to date. These steps never change, so they are plain SQL."""

from sqlalchemy import Connection

_TO_FORMAT_2 = """
ALTER TABLE items ADD COLUMN opinion INTEGER;
ALTER TABLE items ADD COLUMN teaches BOOLEAN NOT NULL DEFAULT 0;
ALTER TABLE annotators ADD COLUMN passed BOOLEAN NOT NULL DEFAULT 0;
ALTER TABLE annotators ADD COLUMN excluded BOOLEAN NOT NULL DEFAULT 0;
CREATE TABLE ended_links (token VARCHAR NOT NULL PRIMARY KEY, annotator INTEGER NOT NULL REFERENCES annotators (id));
CREATE TABLE imports (
    id INTEGER NOT NULL PRIMARY KEY, name VARCHAR NOT NULL, votes JSON NOT NULL, undone BOOLEAN NOT NULL
);
ALTER TABLE tasks ADD COLUMN imported INTEGER REFERENCES imports (id);
DROP INDEX once;
CREATE UNIQUE INDEX one_vote ON tasks (item, annotator) WHERE kind = 'vote';
CREATE INDEX of_item ON tasks (item, annotator);

UPDATE items SET teaches = role IN ('instruction', 'quiz') AND NOT withdrawn;

-- After a retrain, the model's label of an item with votes is an echo of them.
UPDATE items SET opinion = answer
WHERE NOT gold AND role != 'random' AND (votes = 0 OR (SELECT json_extract(facts, '$.turn') FROM campaign) = 0);

-- An import could leave an unanswered task that no page would show again.
DELETE FROM tasks WHERE answer IS NULL AND kind != 'example'
AND id < (SELECT max(id) FROM tasks AS later WHERE later.annotator = tasks.annotator AND later.kind != 'example');

-- An import's votes share one time, and a vote that was served on a page has its own.
UPDATE annotators SET passed = 1 WHERE taught >= 2 AND id IN (
    SELECT min(annotator) FROM tasks WHERE kind IN ('vote', 'check') GROUP BY served HAVING count(*) = 1
);
PRAGMA user_version = 2
"""
_STEPS = [_TO_FORMAT_2]


def migrate(database: Connection) -> None:
    """Inside a transaction that writes, so that it is done whole, and once."""
    version = database.exec_driver_sql("PRAGMA user_version").scalar_one()
    for script in _STEPS[version - 1 :]:
        for statement in script.split(";"):
            database.exec_driver_sql(statement)
