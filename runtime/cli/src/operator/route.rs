//! A route's method, path and types, which the gateway and the client both take from one constant.

use std::marker::PhantomData;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, Query};
use reqwest::{Method, RequestBuilder};
use serde::{Deserialize, Serialize};

/// Sent by a command whose shell would not mean this home unless it is named.
pub const NAME_HOME_HEADER: &str = "x-alice-name-home";
/// Marks the refusal of a request that was not begun, and so can be sent to the home's next holder.
pub const STOPPING_HEADER: &str = "x-alice-stopping";

/// The body of every refusal.
#[derive(Serialize, Deserialize)]
pub struct ErrorBody {
    pub error: String,
    pub code: String,
}

/// `In` is the extractor that reads the request. `Out` is the reply, or each event of a stream.
pub struct Route<In, Out> {
    pub method: Method,
    /// `{id}` stands for the value of a [`Path`].
    pub path: &'static str,
    types: PhantomData<fn(In) -> Out>,
}

impl<In, Out> Route<In, Out> {
    pub const fn get(path: &'static str) -> Self {
        Self { method: Method::GET, path, types: PhantomData }
    }

    pub const fn post(path: &'static str) -> Self {
        Self { method: Method::POST, path, types: PhantomData }
    }
}

/// An extractor whose value the client can also write into a request.
pub trait Input {
    type Value: Sync;

    fn into_value(self) -> Self::Value;

    fn id(_: &Self::Value) -> Option<&str> {
        None
    }

    fn write(_: &Self::Value, request: RequestBuilder) -> RequestBuilder {
        request
    }
}

impl Input for () {
    type Value = ();

    fn into_value(self) {}
}

impl Input for Path<String> {
    type Value = String;

    fn into_value(self) -> String {
        self.0
    }

    fn id(id: &String) -> Option<&str> {
        Some(id)
    }
}

impl<T: Serialize + Sync> Input for Query<T> {
    type Value = T;

    fn into_value(self) -> T {
        self.0
    }

    fn write(query: &T, request: RequestBuilder) -> RequestBuilder {
        request.query(query)
    }
}

impl<T: Serialize + Sync> Input for Json<T> {
    type Value = T;

    fn into_value(self) -> T {
        self.0
    }

    fn write(body: &T, request: RequestBuilder) -> RequestBuilder {
        request.json(body)
    }
}

impl Input for Bytes {
    type Value = Self;

    fn into_value(self) -> Self {
        self
    }

    fn write(body: &Self, request: RequestBuilder) -> RequestBuilder {
        request.body(body.clone())
    }
}

impl<A: Input, B: Input> Input for (A, B) {
    type Value = (A::Value, B::Value);

    fn into_value(self) -> Self::Value {
        (self.0.into_value(), self.1.into_value())
    }

    fn id((first, _): &Self::Value) -> Option<&str> {
        A::id(first)
    }

    fn write((first, second): &Self::Value, request: RequestBuilder) -> RequestBuilder {
        B::write(second, A::write(first, request))
    }
}
