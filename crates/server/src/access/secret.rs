//! Passwords and tokens, and the hashes that stand for them.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use sha2::{Digest as _, Sha256};

use crate::Error;

pub(super) type Digest = [u8; 32];

pub(super) fn hash_password(password: &str) -> Result<String, Error> {
    let hash = Argon2::default().hash_password(password.as_bytes());
    let hash =
        hash.map_err(|cause| Error::Account(format!("cannot hash the password: {cause}")))?;
    Ok(hash.to_string())
}

pub(super) fn is_password_hash(text: &str) -> bool {
    PasswordHash::new(text).is_ok_and(|hash| hash.algorithm.as_str().starts_with("argon2"))
}

pub(super) fn verify_password(password: &str, hash: &str) -> bool {
    PasswordHash::new(hash)
        .is_ok_and(|hash| Argon2::default().verify_password(password.as_bytes(), &hash).is_ok())
}

/// A caller does not know the salt, and so learns nothing from how long a comparison takes.
pub(super) fn digest(salt: &str, secret: &str) -> Digest {
    Sha256::new().chain_update(salt).chain_update(secret).finalize().into()
}

pub(crate) fn new_token() -> Result<String, Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|cause| Error::Account(format!("cannot draw a token: {cause}")))?;
    Ok(hexadecimal(&bytes))
}

/// A token is 256 random bits, so a quick hash protects it as well as a slow one would.
pub(super) fn hash_token(token: &str) -> String {
    hexadecimal(&digest("", token))
}

pub(super) fn is_token_hash(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
