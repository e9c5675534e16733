//! A `Network` with a stub resolver and a gate that the test answers, and a scripted server.

use std::net::{IpAddr, Ipv4Addr};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use alice_documents::Place;
use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use url::Url;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::denial::Denials;
use crate::net::{Gate, NetMode, NetPolicy, Network};
use crate::{Egress, Failure, Grants, Limits, Request as Held, Scrubber, Secret, Used};

pub const TOKEN: &str = "4711:Zq8-tok/en+value";
pub const OK: &str = "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 2\r\n\r\nok";
pub const UNTIL_CLOSED: &str = "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n";

pub type Outcome = Result<Response<WasiBody>, Error>;
pub type Verdict = oneshot::Sender<Result<(), Failure>>;

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(20), future).await.expect("it should have happened by now")
}

pub async fn never(future: impl Future) -> bool {
    tokio::time::timeout(Duration::from_millis(60), future).await.is_err()
}

pub async fn skip_ahead(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}

pub fn grants(rules: &[&str]) -> Grants {
    let rules: Vec<_> = rules.iter().map(|rule| rule.to_string()).collect();
    Grants { http: rules.clone(), websocket: rules, ..Grants::default() }
}

/// Places as in the config, with `host` filled in.
pub fn token(host: &str, places: serde_json::Value) -> Secret {
    let place = |place: &serde_json::Value| {
        let mut place = place.clone();
        place["host"] = host.into();
        serde_json::from_value::<Place>(place).unwrap()
    };
    let places = places.as_array().unwrap().iter().map(place).collect();
    Secret { name: "token".into(), value: TOKEN.into(), places }
}

/// `line` is a method and a URL.
pub fn request(line: &str, headers: &[(&str, &str)], body: &str) -> Request<WasiBody> {
    let (method, url) = line.split_once(' ').unwrap();
    let builder = Request::builder().method(method).uri(url);
    let builder = headers.iter().fold(builder, |builder, (name, value)| builder.header(*name, *value));
    builder.body(Full::new(Bytes::from(body.to_owned())).map_err(Error::from).boxed_unsync()).unwrap()
}

pub fn get(url: &str) -> Request<WasiBody> {
    request(&format!("GET {url}"), &[], "")
}

pub async fn text(response: Response<WasiBody>) -> Result<String, Error> {
    Ok(String::from_utf8(soon(response.into_body().collect()).await?.to_bytes().into()).unwrap())
}

pub struct Setup {
    pub mode: NetMode,
    pub granted: Grants,
    pub secrets: Vec<Secret>,
    pub limits: Limits,
    pub scrubber: Scrubber,
    pub egress: Egress,
    /// What every name resolves to.
    pub answer: Vec<IpAddr>,
}

impl Setup {
    /// An addon whose manifest requests `*`.
    pub fn new(mode: NetMode, granted: &[&str]) -> Self {
        let (limits, scrubber, egress) = Default::default();
        let answer = vec![Ipv4Addr::LOCALHOST.into()];
        Self { mode, granted: grants(granted), secrets: Vec::new(), limits, scrubber, egress, answer }
    }

    pub fn secret(self, secret: Secret) -> Self {
        Self { secrets: vec![secret], ..self }
    }

    pub fn limit(mut self, change: impl FnOnce(&mut Limits)) -> Self {
        change(&mut self.limits);
        self
    }

    pub fn start(self) -> Rig {
        let mut policy = NetPolicy::new("weather", &grants(&["*"]), &self.granted, self.secrets)
            .unwrap()
            .with_egress(self.egress);
        let lookups = Arc::new(Mutex::new(Vec::new()));
        let (names, answer) = (lookups.clone(), self.answer);
        policy.clients.lookup = Arc::new(move |name| {
            names.lock().push(name);
            Box::pin(std::future::ready(Ok(answer.clone())))
        });
        let (sender, held) = mpsc::unbounded_channel();
        let gate = Box::new(TestGate(sender));
        let denials = Denials::default();
        let network = Network::new(
            policy.into(),
            self.mode,
            &self.limits,
            self.scrubber,
            denials.clone(),
            Used::default(),
            gate,
        );
        Rig { network, denials, held, lookups }
    }
}

/// Holds writes and new hosts, as the agent does in a public context.
struct TestGate(mpsc::UnboundedSender<(Held, Verdict)>);

#[async_trait]
impl Gate for TestGate {
    async fn pass(&self, request: &Held) -> Result<(), Failure> {
        if !request.is_write && !request.is_new_host {
            return Ok(());
        }
        let (verdict, answer) = oneshot::channel();
        self.0.send((request.clone(), verdict)).unwrap();
        answer.await.unwrap()
    }

    fn redirected(&self, _: &Held, _: Url) {}
}

pub struct Rig {
    pub network: Network,
    pub denials: Denials,
    pub held: mpsc::UnboundedReceiver<(Held, Verdict)>,
    pub lookups: Arc<Mutex<Vec<String>>>,
}

impl Rig {
    pub fn send(&mut self, request: Request<WasiBody>) -> JoinHandle<Outcome> {
        self.send_with(request, RequestOptions::default())
    }

    pub fn send_with(&mut self, request: Request<WasiBody>, options: RequestOptions) -> JoinHandle<Outcome> {
        let sending = self.network.send_request(request, Some(options), Box::new(async { Ok(()) }));
        tokio::spawn(async { Ok(Pin::from(sending).await?.0) })
    }

    /// Returns what the server saw, and what the guest got.
    pub async fn exchange(
        &mut self,
        server: &Server,
        request: Request<WasiBody>,
        answer: &str,
    ) -> (String, Outcome) {
        let sending = self.send(request);
        (server.answer(answer).await, soon(sending).await.unwrap())
    }

    pub async fn refused(&mut self, request: Request<WasiBody>) -> Error {
        soon(self.send(request)).await.unwrap().unwrap_err()
    }

    pub async fn next_held(&mut self) -> (Held, Verdict) {
        soon(self.held.recv()).await.unwrap()
    }

    /// The one denial since the last look.
    pub fn denial(&self) -> String {
        let denials = self.denials.take();
        assert_eq!(denials.len(), 1, "{denials:?}");
        denials[0].to_string()
    }
}

pub struct Server {
    pub listener: TcpListener,
    pub port: u16,
    pub url: String,
}

impl Server {
    pub async fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let port = listener.local_addr().unwrap().port();
        Self { listener, port, url: format!("http://127.0.0.1:{port}") }
    }

    /// Reads one whole request.
    pub async fn accept(&self) -> (String, TcpStream) {
        let (mut stream, _) = soon(self.listener.accept()).await.unwrap();
        stream.set_nodelay(true).unwrap();
        (read_request(&mut stream).await, stream)
    }

    pub async fn answer(&self, answer: &str) -> String {
        let (seen, mut stream) = self.accept().await;
        stream.write_all(answer.as_bytes()).await.unwrap();
        seen
    }

    pub async fn is_untouched(&self) -> bool {
        never(self.listener.accept()).await
    }
}

pub async fn read_request(stream: &mut TcpStream) -> String {
    let mut seen = String::new();
    while !seen.ends_with("\r\n\r\n") {
        seen.push(soon(stream.read_u8()).await.unwrap().into());
    }
    let mut body =
        vec![0; header(&seen, "content-length").first().map_or(0, |length| length.parse().unwrap())];
    soon(stream.read_exact(&mut body)).await.unwrap();
    seen + str::from_utf8(&body).unwrap()
}

pub fn header<'a>(seen: &'a str, name: &str) -> Vec<&'a str> {
    seen.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).collect()
}

pub fn first_line(seen: &str) -> &str {
    seen.lines().next().unwrap().trim_end_matches(" HTTP/1.1")
}
