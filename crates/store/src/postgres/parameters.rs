//! Connection parameters, gathered as libpq gathers them: from the URL, then from the service that
//! it names, then from the environment.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;
use std::{env, fs, io};

use percent_encoding::percent_decode_str;

/// Every parameter, with the environment variable that stands in for it.
const KNOWN: &[(&str, Option<&str>)] = &[
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("client_encoding", Some("PGCLIENTENCODING")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("fallback_application_name", None),
    ("gssdelegation", Some("PGGSSDELEGATION")),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("gsslib", Some("PGGSSLIB")),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_count", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("krbsrvname", Some("PGKRBSRVNAME")),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION")),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("port", Some("PGPORT")),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("service", Some("PGSERVICE")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslcompression", Some("PGSSLCOMPRESSION")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslpassword", None),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslsni", Some("PGSSLSNI")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("tcp_user_timeout", None),
    ("thresher_lease", None),
    ("thresher_schema", None),
    ("user", Some("PGUSER")),
];

/// What the process's surroundings say about connections.
#[derive(Default)]
pub(super) struct Environment {
    pub(super) variables: BTreeMap<String, String>,
    pub(super) home: Option<PathBuf>,
}

impl Environment {
    pub(super) fn of_process() -> Self {
        let text = |it: std::ffi::OsString| it.to_string_lossy().into_owned();
        let variables = env::vars_os().map(|(name, value)| (text(name), text(value)));
        let variables = variables.filter(|(name, _)| name.starts_with("PG")).collect();
        Self { variables, home: env::home_dir() }
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }
}

struct Parameter {
    value: String,
    /// The variable or the file that it came from, unless that was the URL.
    origin: Option<String>,
}

/// Errors name parameters and never show their values, which may be part of a mistyped password.
pub(super) struct Parameters {
    given: BTreeMap<&'static str, Parameter>,
    home: Option<PathBuf>,
}

impl Parameters {
    pub(super) fn gather(url: &str, environment: &Environment) -> Result<Self, String> {
        let mut parameters = Self { given: BTreeMap::new(), home: environment.home.clone() };
        parameters.read_url(url)?;
        let service = parameters.get("service").or(environment.variable("PGSERVICE"));
        if let Some(service) = service.map(str::to_owned) {
            parameters.read_service(&service, environment)?;
        }
        for (name, variable) in KNOWN.iter().filter_map(|(name, it)| Some((*name, (*it)?))) {
            if let Some(value) = environment.variable(variable) {
                parameters.fill_in(name, value, variable);
            }
        }
        if environment.variable("PGREQUIRESSL").is_some_and(|value| value.starts_with('1')) {
            parameters.fill_in("sslmode", "require", "PGREQUIRESSL");
        }
        Ok(parameters)
    }

    /// An empty value asks for the default.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        debug_assert!(known(name).is_some(), "{name} is no parameter");
        self.given.get(name).map(|it| &*it.value).filter(|value| !value.is_empty())
    }

    pub(super) fn list(&self, name: &str) -> Vec<&str> {
        self.get(name).map_or(Vec::new(), |value| value.split(',').collect())
    }

    pub(super) fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, String> {
        let number = self.get(name).map(|value| value.trim().parse()).transpose();
        number.map_err(|_| self.refusal(name, "must be a whole number"))
    }

    pub(super) fn choice<T: Copy>(
        &self,
        name: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, String> {
        let Some(value) = self.get(name) else { return Ok(None) };
        let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value));
        let words = || choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", ");
        let refusal = || self.refusal(name, format_args!("must be one of {}", words()));
        found.map(|(_, choice)| Some(*choice)).ok_or_else(refusal)
    }

    /// The file that a parameter names, or else its usual one in the home folder.
    pub(super) fn file(&self, name: &str, usual: &str) -> Option<File> {
        let named = self.get(name).map(PathBuf::from);
        let is_named = named.is_some();
        let path = named.or_else(|| Some(self.home.as_ref()?.join(usual)))?;
        Some(File { label: format!("{}: {}", self.label(name), path.display()), path, is_named })
    }

    pub(super) fn refusal(&self, name: &str, cause: impl Display) -> String {
        format!("{} {cause}", self.label(name))
    }

    fn label(&self, name: &str) -> String {
        match self.given.get(name).and_then(|it| it.origin.as_ref()) {
            Some(origin) => format!("`{name}` (from {origin})"),
            None => format!("`{name}`"),
        }
    }

    fn read_url(&mut self, url: &str) -> Result<(), String> {
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        let (credentials, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        // Otherwise a piece of the password could pass for a host, and be shown or looked up.
        if credentials.contains(['@', '/', '?']) {
            return Err(
                "write @ as %40 in a user, password or parameter, / as %2F and ? as %3F".into()
            );
        }
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
        let addresses = authority.split(',').map(host_and_port).collect::<Option<Vec<_>>>();
        let (hosts, ports): (Vec<_>, Vec<_>) =
            addresses.ok_or("its IPv6 address is malformed")?.into_iter().unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        let parts = [user, password, &hosts, &ports, database];
        for (name, part) in ["user", "password", "host", "port", "dbname"].into_iter().zip(parts) {
            if !part.is_empty() {
                self.set(name, part)?;
            }
        }
        let mut follows_password = false;
        for parameter in query.split('&').filter(|it| !it.is_empty()) {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            let name = percent_decode_str(name).decode_utf8_lossy();
            match (&*name, value, known(&name)) {
                ("ssl", "true", _) | ("requiressl", "1", _) => self.set("sslmode", "require")?,
                ("requiressl", "0", _) => self.set("sslmode", "prefer")?,
                (_, _, Some(name)) if parameter.contains('=') => self.set(name, value)?,
                _ => {
                    // It may be the rest of a password with an unescaped `&`.
                    let name = if follows_password { "***" } else { &name };
                    return Err(format!("the parameter `{name}` is unknown, or has no value"));
                }
            }
            follows_password |= name.ends_with("password");
        }
        Ok(())
    }

    fn set(&mut self, name: &'static str, encoded: &str) -> Result<(), String> {
        let value = percent_decode_str(encoded).decode_utf8();
        let value = value.map_err(|_| format!("`{name}` is not UTF-8"))?.into_owned();
        self.given.insert(name, Parameter { value, origin: None });
        Ok(())
    }

    fn fill_in(&mut self, name: &'static str, value: &str, origin: &str) {
        let parameter = Parameter { value: value.to_owned(), origin: Some(origin.to_owned()) };
        self.given.entry(name).or_insert(parameter);
    }

    fn read_service(&mut self, service: &str, environment: &Environment) -> Result<(), String> {
        let own = environment.variable("PGSERVICEFILE").map(PathBuf::from);
        let own = own.or_else(|| Some(self.home.as_ref()?.join(".pg_service.conf")));
        let system = environment.variable("PGSYSCONFDIR").unwrap_or("/etc/postgresql-common");
        let heading = format!("[{service}]");
        for path in own.into_iter().chain([PathBuf::from(system).join("pg_service.conf")]) {
            let origin = path.display().to_string();
            let text = match fs::read_to_string(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                read => read.map_err(|error| format!("`service`: {origin}: {error}"))?,
            };
            let mut lines = (1..).zip(text.lines().map(str::trim));
            if !lines.any(|(_, line)| line.starts_with(&heading)) {
                continue;
            }
            let section = lines.take_while(|(_, line)| !line.starts_with('['));
            for (number, line) in section.filter(|(_, it)| !it.is_empty() && !it.starts_with('#')) {
                let entry = line.split_once('=').and_then(|(name, it)| Some((known(name)?, it)));
                let unknown = || format!("`service`: {origin}:{number}: unknown parameter");
                let (name, value) = entry.ok_or_else(unknown)?;
                self.fill_in(name, value, &origin);
            }
            return Ok(());
        }
        Err("no service file defines the `service` that the URL or PGSERVICE names".to_owned())
    }
}

/// A file that is read for each connection, so that it can be replaced while a node runs.
#[derive(Clone)]
pub(super) struct File {
    pub(super) path: PathBuf,
    /// The parameter and the path, for errors.
    label: String,
    is_named: bool,
}

impl File {
    /// A file in the usual place counts only if it is there. A named one must be.
    pub(super) fn is_in_use(&self) -> bool {
        self.is_named || self.path.exists()
    }

    pub(super) fn refusal(&self, cause: impl Display) -> String {
        format!("{}: {cause}", self.label)
    }
}

fn known(name: &str) -> Option<&'static str> {
    KNOWN.iter().map(|(known, _)| *known).find(|known| *known == name)
}

fn host_and_port(address: &str) -> Option<(&str, &str)> {
    let Some(bracketed) = address.strip_prefix('[') else {
        return Some(address.split_once(':').unwrap_or((address, "")));
    };
    let (host, rest) = bracketed.split_once(']').filter(|(host, _)| !host.is_empty())?;
    Some((host, if rest.is_empty() { rest } else { rest.strip_prefix(':')? }))
}
