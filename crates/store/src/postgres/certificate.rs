//! Checking a server's certificate by libpq's rules.
//!
//! PostgreSQL's manual makes certificates that the web's rules refuse: of X.509 version 1, marked
//! as an authority, or with only a common name. Their chains are checked here, and all others by
//! rustls.

use std::net::IpAddr;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::asn1::AnyRef;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{self, Decode, Encode, Reader, SliceReader};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{
    BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName,
};
use x509_cert::spki::AlgorithmIdentifierOwned;
use x509_cert::{TbsCertificate, Version};

const MAX_INTERMEDIATES: usize = 8;

type Algorithms<'a> = &'a [&'static dyn SignatureVerificationAlgorithm];

#[derive(Debug)]
pub(super) struct Verifier {
    roots: Option<Vec<CertificateDer<'static>>>,
    /// The name that the certificate must have.
    host: Option<String>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(super) fn trusting_all(algorithms: WebPkiSupportedAlgorithms) -> Self {
        Self { roots: None, host: None, algorithms }
    }

    pub(super) fn trusting(
        roots: Vec<CertificateDer<'static>>,
        host: Option<String>,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Self {
        Self { roots: Some(roots), host, algorithms }
    }

    /// Follows issuers from the server's certificate to a trusted one.
    fn verify_chain(
        &self,
        server: &Certificate<'_>,
        intermediates: &[CertificateDer<'_>],
        roots: &[Certificate<'_>],
        now: UnixTime,
    ) -> Result<(), Error> {
        server.check_extensions()?;
        if roots.iter().any(|root| root.der == server.der) {
            return Ok(());
        }
        let intermediates = intermediates.iter().take(MAX_INTERMEDIATES);
        let intermediates: Vec<_> =
            intermediates.map(Certificate::parse).collect::<Result<_, _>>()?;
        let mut subject = server;
        for depth in 0..=intermediates.len() {
            let is_issuer = |it: &&Certificate<'_>| it.has_signed(subject, self.algorithms.all);
            if let Some(root) = roots.iter().find(is_issuer) {
                // Version 1 has no way to say that it is an authority, so being trusted says it.
                return match root.fields.version {
                    Version::V1 => Ok(()),
                    _ => root.check_authority(depth),
                };
            }
            let Some(issuer) = intermediates.iter().find(is_issuer) else { break };
            issuer.check_validity(now)?;
            issuer.check_authority(depth)?;
            subject = issuer;
        }
        Err(CertificateError::UnknownIssuer.into())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let roots = roots.iter().filter_map(|root| Certificate::parse(root).ok());
        let roots: Vec<_> = roots.filter(|root| root.check_validity(now).is_ok()).collect();
        let server = Certificate::parse(der)?;
        server.check_validity(now)?;
        let name = self.host.as_deref().map(|host| server.find_name(host)).transpose()?;
        let is_authority = server.extension::<BasicConstraints>()?.is_some_and(|it| it.ca);
        // rustls would hold no common name against an issuer's name constraints.
        if server.fields.version != Version::V3 || is_authority || name == Some(NameKind::Common) {
            self.verify_chain(&server, intermediates, &roots, now)?;
        } else {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().map(|root| root.der.into()));
            let (server, all) = (ParsedCertificate::try_from(der)?, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&server, &store, intermediates, now, all)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let scheme = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = scheme.map_or(&[][..], |(_, algorithms)| algorithms);
        match Certificate::parse(der)?.verifies(message, signed.signature(), algorithms) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = Certificate::parse(der)?.fields.subject_public_key_info.to_der();
        let key = key.map_err(bad_encoding)?.into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[derive(PartialEq, Eq)]
enum NameKind {
    Alternative,
    Common,
}

struct Certificate<'a> {
    der: &'a [u8],
    /// The bytes of `fields`, as the issuer signed them.
    signed: &'a [u8],
    fields: TbsCertificate,
    signature: Vec<u8>,
}

impl<'a> Certificate<'a> {
    fn parse(der: &'a CertificateDer<'_>) -> Result<Self, Error> {
        let parse = || {
            let whole = x509_cert::Certificate::from_der(der)?;
            let signed = SliceReader::new(AnyRef::from_der(der)?.value())?.tlv_bytes()?;
            let signature = whole.signature.raw_bytes().to_vec();
            Ok(Self { der, signed, fields: whole.tbs_certificate, signature })
        };
        parse().map_err(bad_encoding)
    }

    fn extension<'s, T: Decode<'s> + AssociatedOid>(&'s self) -> Result<Option<T>, Error> {
        Ok(self.fields.get().map_err(bad_encoding)?.map(|(_, extension)| extension))
    }

    fn check_validity(&self, now: UnixTime) -> Result<(), Error> {
        let validity = &self.fields.validity;
        if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
            return Err(CertificateError::NotValidYet.into());
        }
        if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
            return Err(CertificateError::Expired.into());
        }
        Ok(())
    }

    /// Refuses a certificate that is not for servers, or has a limit that is not checked here.
    fn check_extensions(&self) -> Result<(), Error> {
        let checked =
            [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID, SubjectAltName::OID];
        let mut extensions = self.fields.extensions.iter().flatten();
        if extensions.any(|it| {
            it.extn_id == NameConstraints::OID || (it.critical && !checked.contains(&it.extn_id))
        }) {
            return Err(CertificateError::UnhandledCriticalExtension.into());
        }
        match self.extension::<ExtendedKeyUsage>()? {
            Some(purposes) if !purposes.0.contains(&rfc5280::ID_KP_SERVER_AUTH) => {
                Err(CertificateError::InvalidPurpose.into())
            }
            _ => Ok(()),
        }
    }

    /// Whether it may issue certificates, with `below` authorities between it and the server.
    fn check_authority(&self, below: usize) -> Result<(), Error> {
        self.check_extensions()?;
        let is_authority = self.extension::<BasicConstraints>()?.is_some_and(|it| {
            it.ca && it.path_len_constraint.is_none_or(|most| below <= most.into())
        });
        let may_sign = self.extension::<KeyUsage>()?.is_none_or(|it| it.key_cert_sign());
        if is_authority && may_sign { Ok(()) } else { Err(CertificateError::InvalidPurpose.into()) }
    }

    fn has_signed(&self, subject: &Certificate<'_>, algorithms: Algorithms<'_>) -> bool {
        let named = algorithms.iter().copied();
        let named = named.filter(|it| is(&subject.fields.signature, &it.signature_alg_id()));
        self.fields.subject == subject.fields.issuer
            && self.verifies(subject.signed, &subject.signature, &named.collect::<Vec<_>>())
    }

    fn verifies(&self, message: &[u8], signature: &[u8], algorithms: Algorithms<'_>) -> bool {
        let key = &self.fields.subject_public_key_info;
        let bytes = key.subject_public_key.raw_bytes();
        let mut fitting =
            algorithms.iter().filter(|it| is(&key.algorithm, &it.public_key_alg_id()));
        fitting.any(|it| it.verify_signature(bytes, message, signature).is_ok())
    }

    /// The common name counts only where there is no alternative name of the host's kind.
    fn find_name(&self, host: &str) -> Result<NameKind, Error> {
        let address = host.parse::<IpAddr>().ok();
        let (mut presented, mut has_kind) = (Vec::new(), false);
        for name in self.extension::<SubjectAltName>()?.into_iter().flat_map(|names| names.0) {
            let (text, is_match) = match name {
                GeneralName::DnsName(name) => {
                    has_kind |= address.is_none();
                    (name.to_string(), covers(name.as_str(), host))
                }
                GeneralName::IpAddress(bytes) => {
                    has_kind |= address.is_some();
                    let Some(own) = ip_address(bytes.as_bytes()) else { continue };
                    (own.to_string(), Some(own) == address)
                }
                _ => continue,
            };
            if is_match {
                return Ok(NameKind::Alternative);
            }
            presented.push(text);
        }
        let mut attributes = self.fields.subject.0.iter().flat_map(|part| part.0.iter());
        if let Some(common) = attributes.find(|it| it.oid == rfc4519::CN).filter(|_| !has_kind) {
            let name = String::from_utf8_lossy(common.value.value());
            if covers(&name, host) {
                return Ok(NameKind::Common);
            }
            presented.push(name.into_owned());
        }
        Err(Error::InvalidCertificate(match ServerName::try_from(host.to_owned()) {
            Ok(expected) => CertificateError::NotValidForNameContext { expected, presented },
            Err(_) => CertificateError::NotValidForName,
        }))
    }
}

/// A leading `*` stands for one label.
fn covers(name: &str, host: &str) -> bool {
    match (name.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((label, rest))) => {
            !label.is_empty() && !domain.is_empty() && domain.eq_ignore_ascii_case(rest)
        }
        _ => name.eq_ignore_ascii_case(host),
    }
}

fn ip_address(bytes: &[u8]) -> Option<IpAddr> {
    let version_4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    version_4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

/// rustls knows an algorithm by the contents of its identifier's DER sequence.
fn is(identifier: &AlgorithmIdentifierOwned, contents: &[u8]) -> bool {
    identifier
        .to_der()
        .is_ok_and(|der| AnyRef::from_der(&der).is_ok_and(|it| it.value() == contents))
}

fn bad_encoding(_: der::Error) -> Error {
    CertificateError::BadEncoding.into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_wildcard_covers_one_label() {
        for (host, is_covered) in [
            ("db.example.com", true),
            ("DB.Example.com", true),
            ("a.db.example.com", false),
            ("example.com", false),
            (".example.com", false),
        ] {
            assert_eq!(super::covers("*.example.com", host), is_covered, "{host}");
        }
    }
}
