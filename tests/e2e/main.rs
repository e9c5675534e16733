//! End-to-end tests: the real binary and real components, against fakes on loopback.

#[path = "../support/mod.rs"]
mod support;

mod a2a;
mod a2a_interop;
mod answering;
mod approvals;
mod ask_agent;
mod authoring;
mod bad_input;
mod budget;
mod center;
mod commands;
mod crashes;
mod delivery;
mod discord;
mod files;
mod gateway;
mod golden;
mod heartbeat;
mod held_requests;
mod installing;
mod kill_switch;
mod languages;
mod layers;
mod long_conversation;
mod main_job;
mod mcp_addons;
mod mcp_ask;
mod mcp_interop;
mod mcp_server;
mod memory;
mod operations;
mod ordinary;
mod processes;
mod real_model;
mod reason;
mod registry;
mod rooms;
mod schedule;
mod secrets;
mod shell;
mod skills;
mod strangers;
mod telegram;
mod web;
