//! TLS, with the meanings that libpq gives to `sslmode` and its companions.

use std::sync::Arc;

use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, SupportedProtocolVersion, version};
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::certificate::Verifier;
use super::parameters::{File, Parameters};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

pub(super) struct TlsSettings {
    mode: Mode,
    pub(super) negotiation: SslNegotiation,
    /// Without a file, a mode that verifies uses the system's certificates.
    roots: Option<File>,
    revocation_lists: Vec<File>,
    certificate: Option<File>,
    key: Option<File>,
    versions: Vec<&'static SupportedProtocolVersion>,
    sends_server_name: bool,
}

impl TlsSettings {
    pub(super) fn interpret(parameters: &Parameters) -> Result<Self, String> {
        let uses_system = parameters.get("sslrootcert") == Some("system");
        let mode = match (parameters.choice("sslmode", &MODES)?, uses_system) {
            (Some(mode), true) if mode < Mode::Require => {
                return Err(parameters.refusal("sslmode", "is too weak for `sslrootcert=system`"));
            }
            (_, true) => Mode::VerifyFull,
            (mode, false) => mode.unwrap_or(Mode::Prefer),
        };
        let styles = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
        let negotiation = parameters.choice("sslnegotiation", &styles)?;
        if negotiation == Some(SslNegotiation::Direct) && mode < Mode::Require {
            return Err(parameters.refusal("sslmode", "is too weak for `sslnegotiation=direct`"));
        }
        let sends_certificate = [("disable", false), ("allow", true)];
        let sends_certificate = parameters.choice("sslcertmode", &sends_certificate)?;
        let usual_list =
            parameters.get("sslcrl").is_some() || parameters.get("sslcrldir").is_none();
        let revocation_lists = [
            parameters.file("sslcrl", ".postgresql/root.crl").filter(|_| usual_list),
            parameters.get("sslcrldir").and_then(|_| parameters.file("sslcrldir", "")),
        ];
        Ok(Self {
            mode,
            negotiation: negotiation.unwrap_or(SslNegotiation::Postgres),
            roots: parameters.file("sslrootcert", ".postgresql/root.crt").filter(|_| !uses_system),
            revocation_lists: revocation_lists.into_iter().flatten().collect(),
            certificate: parameters
                .file("sslcert", ".postgresql/postgresql.crt")
                .filter(|_| sends_certificate != Some(false)),
            key: parameters.file("sslkey", ".postgresql/postgresql.key"),
            versions: versions(parameters)?,
            sends_server_name: parameters.get("sslsni").is_none_or(|it| it.starts_with('1')),
        })
    }

    /// How to connect over TCP, and how to try again if the handshake or the login fails.
    pub(super) fn attempts(&self) -> (SslMode, Option<SslMode>) {
        match self.mode {
            Mode::Disable => (SslMode::Disable, None),
            Mode::Allow => (SslMode::Disable, Some(SslMode::Require)),
            Mode::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => (SslMode::Require, None),
        }
    }

    /// Reads the files, and so blocks.
    pub(super) fn connector(&self, host: &str) -> Result<MakeRustlsConnect, String> {
        #[allow(deprecated, reason = "the post-quantum provider is a large C library")]
        let provider = Arc::new(crypto::ring::default_provider());
        let (verifier, identity) = (self.verifier(host, &provider)?, self.identity(&provider)?);
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&self.versions)
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match identity {
            Some(it) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(it))),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        config.enable_sni = self.sends_server_name;
        Ok(MakeRustlsConnect::new(config))
    }

    /// A file of certificates to trust asks for them to be used, whatever the mode.
    fn verifier(&self, host: &str, provider: &CryptoProvider) -> Result<Verifier, String> {
        let algorithms = provider.signature_verification_algorithms;
        let (roots, checks_name) = match self.roots.as_ref().filter(|it| it.is_in_use()) {
            Some(file) => (certificates(file)?, self.mode == Mode::VerifyFull),
            None if self.mode < Mode::VerifyCa => return Ok(Verifier::trusting_all(algorithms)),
            // Anyone can get some certificate from a public authority, so only the name tells.
            None => (rustls_native_certs::load_native_certs().certs, true),
        };
        if roots.is_empty() {
            return Err("there is no certificate to trust; name a PEM file in `sslrootcert`".into());
        }
        if let Some(list) = self.revocation_lists.iter().find(|it| it.is_in_use()) {
            return Err(list.refusal("revocation lists are not supported"));
        }
        Ok(Verifier::trusting(roots, checks_name.then(|| host.to_owned()), algorithms))
    }

    fn identity(&self, provider: &CryptoProvider) -> Result<Option<CertifiedKey>, String> {
        let Some(file) = self.certificate.as_ref().filter(|it| it.is_in_use()) else {
            return Ok(None);
        };
        let chain = certificates(file)?;
        let file = self.key.as_ref().ok_or("`sslcert` needs an `sslkey`")?;
        let text = std::fs::read(&file.path).map_err(|error| file.refusal(error))?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let metadata = std::fs::metadata(&file.path).map_err(|error| file.refusal(error))?;
            // A key that root manages may be shared with a group.
            if metadata.mode() & if metadata.uid() == 0 { 0o037 } else { 0o077 } != 0 {
                return Err(file.refusal("others may read it; run `chmod 600` on it"));
            }
        }
        let unreadable = "it has no unencrypted PEM key, and `sslpassword` is not supported";
        let key = PrivateKeyDer::from_pem_slice(&text).map_err(|_| file.refusal(unreadable))?;
        let key = provider.key_provider.load_private_key(key).map_err(|it| file.refusal(it))?;
        Ok(Some(CertifiedKey::new(chain, key)))
    }
}

fn versions(parameters: &Parameters) -> Result<Vec<&'static SupportedProtocolVersion>, String> {
    let names = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let lowest = parameters.choice("ssl_min_protocol_version", &names)?.unwrap_or(2);
    let highest = parameters.choice("ssl_max_protocol_version", &names)?.unwrap_or(3);
    let supported = [(3, &version::TLS13), (2, &version::TLS12)].into_iter();
    let allowed = supported.filter(|(minor, _)| (lowest..=highest).contains(minor));
    let versions: Vec<_> = allowed.map(|(_, version)| version).collect();
    match versions.is_empty() {
        true => Err(parameters.refusal("ssl_max_protocol_version", "leaves no version to use")),
        false => Ok(versions),
    }
}

fn certificates(file: &File) -> Result<Vec<CertificateDer<'static>>, String> {
    let read = CertificateDer::pem_file_iter(&file.path).and_then(Iterator::collect);
    let certificates: Vec<_> = read.map_err(|error| file.refusal(error))?;
    match certificates.is_empty() {
        true => Err(file.refusal("it has no PEM certificate")),
        false => Ok(certificates),
    }
}
