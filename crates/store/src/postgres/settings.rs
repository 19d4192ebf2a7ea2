//! What a URL and the environment mean. Each of libpq's parameters has its meaning there, or is
//! refused by name.

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::ChannelBinding;

use super::database::random_number;
use super::parameters::{Environment, File, Parameters};
use super::tls::TlsSettings;
use crate::location::is_postgres;
use crate::{Error, ErrorKind, display_location};

const LEASE_SECONDS: RangeInclusive<f64> = 0.1..=3600.0;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const DEFAULT_PORT: u16 = 5432;

pub(super) struct Settings {
    /// The URL as errors show it.
    pub(super) place: String,
    /// What all hosts have in common.
    pub(super) config: Config,
    pub(super) hosts: Vec<Host>,
    pub(super) target: Option<Target>,
    /// For the whole handshake with one address.
    pub(super) connect_timeout: Duration,
    pub(super) password_file: Option<File>,
    pub(super) tls: TlsSettings,
    /// Has only characters that need no escaping between quotes.
    pub(super) schema: String,
    pub(super) lease: Duration,
}

/// One entry of the lists `host`, `hostaddr` and `port`.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Host {
    /// A name, an address, or the folder of a socket.
    pub(super) name: String,
    pub(super) address: Option<IpAddr>,
    pub(super) port: u16,
}

impl Host {
    pub(super) fn is_socket(&self) -> bool {
        self.address.is_none() && self.name.starts_with('/')
    }
}

/// The values of `target_session_attrs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

const TARGETS: [(&str, Target); 6] = [
    ("any", Target::Any),
    ("read-write", Target::ReadWrite),
    ("read-only", Target::ReadOnly),
    ("primary", Target::Primary),
    ("standby", Target::Standby),
    ("prefer-standby", Target::PreferStandby),
];

impl Settings {
    pub(super) fn parse(url: &str) -> Result<Self, Error> {
        Self::parse_in(url, &Environment::of_process())
    }

    fn parse_in(url: &str, environment: &Environment) -> Result<Self, Error> {
        if !is_postgres(url) {
            // Not shown, as no one knows where such a text keeps its password.
            let cause = "a PostgreSQL URL starts with postgres://";
            return Err(Error::new(ErrorKind::Unusable, cause));
        }
        let place = display_location(url);
        Parameters::gather(url, environment)
            .and_then(|parameters| Self::interpret(&parameters, place.clone()))
            .map_err(|cause| Error::at(ErrorKind::Unusable, &place, cause))
    }

    fn interpret(parameters: &Parameters, place: String) -> Result<Self, String> {
        let hosts = hosts(parameters)?;
        refuse_unsupported(parameters, &hosts)?;
        let connect_timeout = match parameters.number::<i32>("connect_timeout")? {
            None => CONNECT_TIMEOUT,
            Some(..=0) => Duration::MAX,
            Some(seconds) => Duration::from_secs(seconds.unsigned_abs().into()),
        };
        let tls = TlsSettings::interpret(parameters)?;
        let mut config = config(parameters)?;
        config.ssl_negotiation(tls.negotiation);
        Ok(Self {
            place,
            config,
            hosts,
            target: parameters.choice("target_session_attrs", &TARGETS)?,
            connect_timeout,
            password_file: parameters.file("passfile", ".pgpass"),
            tls,
            schema: schema(parameters.get("thresher_schema").unwrap_or("thresher"))?,
            lease: lease(parameters.get("thresher_lease").unwrap_or("10s"))?,
        })
    }
}

/// Where the distributions' builds of PostgreSQL put the socket, or else where its own does.
pub(super) fn default_host() -> &'static str {
    const PACKAGED: &str = "/var/run/postgresql";
    match (cfg!(unix), std::path::Path::new(PACKAGED).is_dir()) {
        (true, true) => PACKAGED,
        (true, false) => "/tmp",
        (false, _) => "localhost",
    }
}

fn hosts(parameters: &Parameters) -> Result<Vec<Host>, String> {
    let [names, addresses, ports] = ["host", "hostaddr", "port"].map(|it| parameters.list(it));
    let count = names.len().max(addresses.len()).max(1);
    if !names.is_empty() && !addresses.is_empty() && names.len() != addresses.len() {
        return Err(parameters.refusal("hostaddr", "must have one entry for each host"));
    }
    if ports.len() > 1 && ports.len() != count {
        return Err(parameters.refusal("port", "must have one entry, or one for each host"));
    }
    let host = |at: usize| {
        let is_given = |entry: &&&str| !entry.is_empty();
        let address = addresses.get(at).filter(is_given);
        let name = names.get(at).filter(is_given).or(address).copied().unwrap_or(default_host());
        let address = address.map(|it| it.parse()).transpose();
        let address = address.map_err(|_| parameters.refusal("hostaddr", "is no IP address"))?;
        let port = ports.get(at).or(ports.first()).filter(is_given);
        let port =
            port.map_or(Some(DEFAULT_PORT), |it| it.trim().parse().ok()).filter(|it| *it > 0);
        let port = port.ok_or_else(|| parameters.refusal("port", "must be from 1 to 65535"))?;
        Ok(Host { name: name.to_owned(), address, port })
    };
    let mut hosts = (0..count).map(host).collect::<Result<Vec<_>, String>>()?;
    let orders = [("disable", false), ("random", true)];
    if parameters.choice("load_balance_hosts", &orders)? == Some(true) {
        hosts.sort_by_cached_key(|_| random_number());
    }
    Ok(hosts)
}

/// Ignoring one of these would give less protection than was asked for. The parameters that are
/// read nowhere change nothing here: `client_encoding`, since only bytes and ASCII are stored,
/// `sslcompression`, which servers ignore, and the options of a Kerberos login, which fails.
fn refuse_unsupported(parameters: &Parameters, hosts: &[Host]) -> Result<(), String> {
    let modes = [("disable", false), ("prefer", false), ("require", true)];
    let needs_kerberos = parameters.choice("gssencmode", &modes)? == Some(true);
    let has_socket = hosts.iter().any(Host::is_socket);
    let is_abstract = hosts.iter().any(|host| host.name.starts_with('@'));
    let is_given = |name| parameters.get(name).is_some();
    let needs_newer_protocol = parameters.get("min_protocol_version").is_some_and(|it| it != "3.0");
    let unsupported = [
        ("gssencmode", needs_kerberos, "asks for GSSAPI encryption; use `sslmode` instead"),
        ("host", is_abstract, "names an abstract socket; name the socket's folder instead"),
        ("min_protocol_version", needs_newer_protocol, "asks for a protocol newer than 3.0"),
        ("require_auth", is_given("require_auth"), "limits logins; use `channel_binding` instead"),
        ("requirepeer", has_socket && is_given("requirepeer"), "checks the socket's owner"),
    ];
    match unsupported.into_iter().find(|(_, is_asked_for, _)| *is_asked_for) {
        Some((name, _, what)) => {
            Err(parameters.refusal(name, format!("is not supported: it {what}")))
        }
        None => Ok(()),
    }
}

fn config(parameters: &Parameters) -> Result<Config, String> {
    let user = match parameters.get("user") {
        Some(user) => user.to_owned(),
        None => whoami::username().map_err(|error| format!("name a `user`: {error}"))?,
    };
    let name = parameters.get("application_name").or(parameters.get("fallback_application_name"));
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    let binding = parameters.choice("channel_binding", &bindings)?;
    let mut config = Config::new();
    config
        .dbname(parameters.get("dbname").unwrap_or(&user))
        .user(user)
        .application_name(name.unwrap_or("thresher"))
        .channel_binding(binding.unwrap_or(ChannelBinding::Prefer))
        .keepalives(parameters.number::<i32>("keepalives")? != Some(0));
    if let Some(password) = parameters.get("password") {
        config.password(password);
    }
    if let Some(options) = parameters.get("options") {
        config.options(options);
    }
    let positive = |name| {
        let number = parameters.number::<i32>(name)?;
        Ok::<_, String>(number.filter(|it| *it > 0).map(i32::unsigned_abs))
    };
    if let Some(seconds) = positive("keepalives_idle")? {
        config.keepalives_idle(Duration::from_secs(seconds.into()));
    }
    if let Some(seconds) = positive("keepalives_interval")? {
        config.keepalives_interval(Duration::from_secs(seconds.into()));
    }
    if let Some(count) = positive("keepalives_count")? {
        config.keepalives_retries(count);
    }
    if let Some(milliseconds) = positive("tcp_user_timeout")? {
        config.tcp_user_timeout(Duration::from_millis(milliseconds.into()));
    }
    Ok(config)
}

fn lease(value: &str) -> Result<Duration, String> {
    let (number, per_second) = match value.strip_suffix("ms") {
        Some(number) => (number, 1000.0),
        None => (value.strip_suffix('s').unwrap_or(value), 1.0),
    };
    let seconds = number.parse().ok().map(|number: f64| number / per_second);
    let lease = seconds.filter(|it| LEASE_SECONDS.contains(it)).map(Duration::from_secs_f64);
    lease.ok_or_else(|| "`thresher_lease` must be from 100ms to 3600s".to_owned())
}

fn schema(value: &str) -> Result<String, String> {
    let is_plain = value.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
    if is_plain && (1..=63).contains(&value.len()) {
        return Ok(value.to_owned());
    }
    Err("`thresher_schema` must be 1 to 63 ASCII letters, digits, _ or -".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str, variables: &[(&str, &str)]) -> Result<Settings, Error> {
        let variables = variables.iter().map(|(name, it)| ((*name).into(), (*it).into())).collect();
        Settings::parse_in(url, &Environment { variables, home: None })
    }

    #[test]
    fn a_lease_is_in_seconds_or_milliseconds() {
        for (value, millis) in
            [("", 10_000), ("3", 3000), ("1.5s", 1500), ("250ms", 250), ("3600s", 3_600_000)]
        {
            let settings = parse(&format!("postgres://db/x?thresher_lease={value}"), &[]).unwrap();
            assert_eq!(settings.lease, Duration::from_millis(millis));
        }
    }

    #[test]
    fn hosts_and_ports_pair_up_as_in_libpq() {
        let socket = default_host();
        for (url, variables, expected) in [
            ("postgres://", &[][..], &[(socket, 5432)][..]),
            ("postgres://", &[("PGHOST", "a,b"), ("PGPORT", "7")], &[("a", 7), ("b", 7)]),
            ("postgres://a", &[("PGHOST", "b"), ("PGPORT", "7")], &[("a", 7)]),
            ("postgres://a,b:8,", &[("PGPORT", "7")], &[("a", 5432), ("b", 8), (socket, 5432)]),
            ("postgres://a:1/x?port=2&host=b", &[], &[("b", 2)]),
            ("postgres://[::1]:9,%2Frun%2Fdb", &[], &[("::1", 9), ("/run/db", 5432)]),
            ("postgres://?hostaddr=10.0.0.1", &[], &[("10.0.0.1", 5432)]),
        ] {
            let settings = parse(url, variables).unwrap();
            let hosts: Vec<_> = settings.hosts.iter().map(|it| (&*it.name, it.port)).collect();
            assert_eq!(hosts, expected, "{url}");
        }
    }

    #[test]
    fn a_wrong_url_is_explained_without_its_password() {
        for (url, cause) in [
            ("postgres://a:secret@db/x?thresher_lease=0", "`thresher_lease` must"),
            ("postgres://a:secret@db/x?thresher_lease=NaN", "`thresher_lease` must"),
            ("postgres://a:secret@db/x?thresher_schema=a%22b", "`thresher_schema` must"),
            ("postgres://a:secret@db/x?sslmode=yes", "`sslmode` must"),
            ("postgres://a:secret@db/x?thresher_leese=1", "`thresher_leese` is unknown"),
            ("postgres://a:secret@db:port/x", "`port` must"),
            ("postgres://a:secret@db/x?port=1,2", "`port` must"),
            ("postgres://a:secret@[::1/x", "IPv6"),
            ("postgres://a:my@secret@db/x", "%40"),
            ("postgres://db/x?password=my@secret", "%40"),
            ("postgres://db/x?password=my&secret", "is unknown"),
            ("host=db password=secret", "starts with postgres://"),
        ] {
            let error = parse(url, &[]).err().unwrap();
            assert_eq!(error.kind(), ErrorKind::Unusable);
            let message = error.to_string();
            assert!(message.contains(cause) && !message.contains("secret"), "{message}");
        }
    }

    #[test]
    fn a_refusal_names_the_variable_that_caused_it() {
        let error = parse("postgres://db", &[("PGGSSENCMODE", "require")]).err().unwrap();
        assert!(error.to_string().contains("`gssencmode` (from PGGSSENCMODE) is not supported"));
    }
}
