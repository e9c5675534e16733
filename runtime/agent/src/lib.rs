//! Config, registry, pipeline, agent loop and approvals.
