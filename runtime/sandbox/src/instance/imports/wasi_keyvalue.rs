//! `wasi:keyvalue`, in its two drafts, on the addon's own store and behind the grant `store`.
//!
//! Every bucket exists. Its keys are stored after its name, in quotes.

use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::task::yield_now;
use wasmtime::component::{ComponentType, Linker, LinkerInstance, Lower, Resource, ResourceType};
use wasmtime::{Result, StoreContextMut};

use super::State;
use super::wit::store::Host as Store;
use crate::error::Failure;

const MAX_NAME_BYTES: usize = 128;
const MAX_CAS_KEY_BYTES: usize = 1 << 10;

type Bytes = Vec<u8>;

struct Bucket {
    prefix: String,
}

/// A compare-and-swap in progress. It keeps a digest, since a guest may hold many of these for one large value.
struct Cas {
    key: String,
    seen: Option<[u8; 32]>,
}

#[derive(ComponentType, Lower)]
#[component(variant)]
enum Error {
    #[component(name = "no-such-store")]
    NoSuchStore,
    #[component(name = "access-denied")]
    AccessDenied,
    #[component(name = "other")]
    Other(String),
}

#[derive(ComponentType, Lower)]
#[component(variant)]
enum CasError {
    #[component(name = "store-error")]
    StoreError(Error),
    #[component(name = "cas-failed")]
    CasFailed(Resource<Cas>),
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct KeyResponse<Cursor> {
    keys: Vec<String>,
    cursor: Option<Cursor>,
}

/// Turns a [`Failure`] into the interface's error. Any other error traps.
fn answer<T>(outcome: Result<T>) -> Result<Result<T, Error>> {
    match outcome.map_err(|error| error.downcast::<Failure>()) {
        Ok(value) => Ok(Ok(value)),
        Err(Ok(failure)) => Ok(Err(match &*failure.code {
            "denied" => Error::AccessDenied,
            "not-found" => Error::NoSuchStore,
            _ => Error::Other(failure.message),
        })),
        Err(Err(trap)) => Err(trap),
    }
}

/// Links a function that returns `result<_, error>`.
macro_rules! link {
    ($interface:ident, $name:literal, |$state:ident, $($argument:ident: $ty:ty),*| $body:expr) => {
        $interface.func_wrap_async($name, |mut store: StoreContextMut<State>, ($($argument,)*): ($($ty,)*)| {
            Box::new(async move {
                let $state = store.data_mut();
                let outcome: Result<_> = async { $body }.await;
                Ok((answer(outcome)?,))
            })
        })?
    };
}

pub(super) fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    link_first_draft(linker)?;
    link_second_draft(linker)
}

fn link_first_draft(linker: &mut Linker<State>) -> Result<()> {
    let mut store = linker.instance("wasi:keyvalue/store@0.2.0-draft")?;
    link_store(&mut store)?;
    link!(store, "[method]bucket.list-keys", |state, bucket: Resource<Bucket>, _cursor: Option<u64>| {
        Ok(KeyResponse::<u64> { keys: keys(state, &bucket).await?, cursor: None })
    });

    let mut atomics = linker.instance("wasi:keyvalue/atomics@0.2.0-draft")?;
    link!(atomics, "increment", |state, bucket: Resource<Bucket>, key: String, delta: u64| {
        increment(state, &bucket, &key, |count: u64| count.checked_add(delta)).await
    });

    let mut batch = linker.instance("wasi:keyvalue/batch@0.2.0-draft")?;
    link_batch_writes(&mut batch)?;
    link!(batch, "get-many", |state, bucket: Resource<Bucket>, keys: Vec<String>| {
        let found = get_many(state, &bucket, keys).await?;
        Ok(found.into_iter().map(|(key, value)| Some((key, value?))).collect::<Vec<_>>())
    });
    Ok(())
}

fn link_second_draft(linker: &mut Linker<State>) -> Result<()> {
    let mut store = linker.instance("wasi:keyvalue/store@0.2.0-draft2")?;
    link_store(&mut store)?;
    link!(store, "[method]bucket.list-keys", |state, bucket: Resource<Bucket>, _cursor: Option<String>| {
        Ok(KeyResponse::<String> { keys: keys(state, &bucket).await?, cursor: None })
    });

    let mut atomics = linker.instance("wasi:keyvalue/atomics@0.2.0-draft2")?;
    link!(atomics, "increment", |state, bucket: Resource<Bucket>, key: String, delta: i64| {
        increment(state, &bucket, &key, |count: i64| count.checked_add(delta)).await
    });
    link_resource::<Cas>(&mut atomics, "cas")?;
    link!(atomics, "[static]cas.new", |state, bucket: Resource<Bucket>, key: String| {
        if key.len() > MAX_CAS_KEY_BYTES {
            return Err(Failure::new("invalid", "no key is so long").into());
        }
        let key = stored_key(state, &bucket, &key)?;
        let seen = digest(Store::get(state, key.clone()).await?.as_deref());
        Ok(state.table.push(Cas { key, seen })?)
    });
    link!(atomics, "[method]cas.current", |state, cas: Resource<Cas>| {
        let key = state.table.get(&cas)?.key.clone();
        Store::get(state, key).await
    });
    atomics.func_wrap_async(
        "swap",
        |mut store: StoreContextMut<State>, (cas, value): (Resource<Cas>, Bytes)| {
            Box::new(async move {
                Ok((match answer(swap(store.data_mut(), cas, value).await)? {
                    Ok(None) => Ok(()),
                    Ok(Some(retry)) => Err(CasError::CasFailed(retry)),
                    Err(error) => Err(CasError::StoreError(error)),
                },))
            })
        },
    )?;

    let mut batch = linker.instance("wasi:keyvalue/batch@0.2.0-draft2")?;
    link_batch_writes(&mut batch)?;
    link!(batch, "get-many", |state, bucket: Resource<Bucket>, keys: Vec<String>| {
        get_many(state, &bucket, keys).await
    });
    Ok(())
}

fn link_resource<T: 'static>(interface: &mut LinkerInstance<State>, name: &str) -> Result<()> {
    interface.resource(name, ResourceType::host::<T>(), |mut store, rep| {
        store.data_mut().table.delete(Resource::<T>::new_own(rep))?;
        Ok(())
    })
}

/// What both drafts of `store` have.
fn link_store(store: &mut LinkerInstance<State>) -> Result<()> {
    link_resource::<Bucket>(store, "bucket")?;
    link!(store, "open", |state, name: String| {
        state.agent.may_read_store()?;
        if name.len() > MAX_NAME_BYTES {
            return Err(Failure::new("not-found", "no bucket has so long a name").into());
        }
        Ok(state.table.push(Bucket { prefix: Value::from(name).to_string() })?)
    });
    link!(store, "[method]bucket.get", |state, bucket: Resource<Bucket>, key: String| {
        get(state, &bucket, &key).await
    });
    link!(store, "[method]bucket.exists", |state, bucket: Resource<Bucket>, key: String| {
        Ok(get(state, &bucket, &key).await?.is_some())
    });
    link!(store, "[method]bucket.set", |state, bucket: Resource<Bucket>, key: String, value: Bytes| {
        put(state, &bucket, &key, Some(value)).await
    });
    link!(store, "[method]bucket.delete", |state, bucket: Resource<Bucket>, key: String| {
        put(state, &bucket, &key, None).await
    });
    Ok(())
}

/// A batch costs no fuel, so each yields between its keys to let the timeout fire.
fn link_batch_writes(batch: &mut LinkerInstance<State>) -> Result<()> {
    link!(batch, "set-many", |state, bucket: Resource<Bucket>, entries: Vec<(String, Bytes)>| {
        for (key, value) in entries {
            put(state, &bucket, &key, Some(value)).await?;
            yield_now().await;
        }
        Ok(())
    });
    link!(batch, "delete-many", |state, bucket: Resource<Bucket>, keys: Vec<String>| {
        for key in keys {
            put(state, &bucket, &key, None).await?;
            yield_now().await;
        }
        Ok(())
    });
    Ok(())
}

fn stored_key(state: &State, bucket: &Resource<Bucket>, key: &str) -> Result<String> {
    Ok(format!("{}{key}", state.table.get(bucket)?.prefix))
}

async fn get(state: &mut State, bucket: &Resource<Bucket>, key: &str) -> Result<Option<Bytes>> {
    let key = stored_key(state, bucket, key)?;
    Store::get(state, key).await
}

async fn put(state: &mut State, bucket: &Resource<Bucket>, key: &str, value: Option<Bytes>) -> Result<()> {
    let key = stored_key(state, bucket, key)?;
    match value {
        Some(value) => Store::set(state, key, value).await,
        None => Store::delete(state, key).await,
    }
}

/// All of them, in one page.
async fn keys(state: &mut State, bucket: &Resource<Bucket>) -> Result<Vec<String>> {
    let prefix = stored_key(state, bucket, "")?;
    let keys = Store::keys(state, prefix.clone()).await?;
    Ok(keys.iter().filter_map(|key| key.strip_prefix(&prefix)).map(str::to_owned).collect())
}

async fn get_many(
    state: &mut State,
    bucket: &Resource<Bucket>,
    keys: Vec<String>,
) -> Result<Vec<(String, Option<Bytes>)>> {
    let (mut found, mut size) = (Vec::new(), 0);
    for key in keys {
        let value = get(state, bucket, &key).await?;
        // A key can be repeated, so the store's quota does not bound the answer.
        size += value.as_ref().map_or(0, Vec::len) as u64;
        if size > state.call.limits.memory {
            return Err(Failure::new("quota", "those values together are over `limits.memory`").into());
        }
        found.push((key, value));
        yield_now().await;
    }
    Ok(found)
}

/// A count is stored as decimal text, as wasmtime stores it.
async fn increment<N: Default + ToString + std::str::FromStr>(
    state: &mut State,
    bucket: &Resource<Bucket>,
    key: &str,
    add: impl Fn(N) -> Option<N>,
) -> Result<N> {
    let key = stored_key(state, bucket, key)?;
    loop {
        let old = Store::get(state, key.clone()).await?;
        let count = match &old {
            Some(bytes) => str::from_utf8(bytes).ok().and_then(|text| text.parse().ok()),
            None => Some(N::default()),
        };
        let count = count.ok_or_else(|| Failure::new("invalid", "the value is not a count"))?;
        let count = add(count).ok_or_else(|| Failure::new("invalid", "the count would overflow"))?;
        if Store::compare_and_swap(state, key.clone(), old, Some(count.to_string().into_bytes())).await? {
            return Ok(count);
        }
        yield_now().await;
    }
}

fn digest(value: Option<&[u8]>) -> Option<[u8; 32]> {
    value.map(|value| Sha256::digest(value).into())
}

/// Returns the handle to try again with, if the value has changed.
async fn swap(state: &mut State, cas: Resource<Cas>, value: Bytes) -> Result<Option<Resource<Cas>>> {
    let Cas { key, seen } = state.table.delete(cas)?;
    let old = Store::get(state, key.clone()).await?;
    let now = digest(old.as_deref());
    if now == seen && Store::compare_and_swap(state, key.clone(), old, Some(value)).await? {
        return Ok(None);
    }
    Ok(Some(state.table.push(Cas { key, seen: now })?))
}
