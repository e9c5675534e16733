-- How each run of a job ended. `connector` and `chat` name the session that it ran in, and `at` is its start.
CREATE TABLE job_runs (
    seq INTEGER PRIMARY KEY, job TEXT NOT NULL, connector TEXT NOT NULL, chat TEXT NOT NULL,
    at INTEGER NOT NULL, doc TEXT NOT NULL
);
CREATE INDEX job_runs_of_job ON job_runs (job, at);
CREATE INDEX job_runs_by_time ON job_runs (at);
