use std::fmt;
use std::str::FromStr;
use std::sync::{LazyLock, OnceLock};

use jiff::tz::{TimeZone, TimeZoneDatabase};

use super::TimeError;

/// A zone of the IANA database, such as `Europe/Berlin`. The default is UTC.
///
/// The database is built in, so every node of a cluster has the same rules.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Zone(u16);

struct Entry {
    name: Box<str>,
    rules: OnceLock<TimeZone>,
}

/// A zone is its place in here, which keeps a time small and `Copy`. The first is UTC.
static ZONES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let database = TimeZoneDatabase::bundled();
    let mut names: Vec<Box<str>> = database.available().map(|name| name.as_str().into()).collect();
    names.retain(|name| &**name != "UTC");
    names.sort_by_key(|name| name.to_ascii_lowercase());
    names.insert(0, "UTC".into());
    names.into_iter().map(|name| Entry { name, rules: OnceLock::new() }).collect()
});

impl Zone {
    /// Coordinated Universal Time.
    pub const UTC: Self = Self(0);

    /// Its name in the database.
    pub fn name(self) -> &'static str {
        if self == Self::UTC { "UTC" } else { &ZONES[usize::from(self.0)].name }
    }

    /// Its offsets through the years.
    pub fn rules(self) -> &'static TimeZone {
        static UTC: TimeZone = TimeZone::UTC;
        if self == Self::UTC {
            return &UTC;
        }
        let Entry { name, rules } = &ZONES[usize::from(self.0)];
        // The name is from this database, so it is found.
        rules.get_or_init(|| TimeZoneDatabase::bundled().get(name).unwrap_or(TimeZone::UTC))
    }
}

impl FromStr for Zone {
    type Err = TimeError;

    fn from_str(name: &str) -> Result<Self, TimeError> {
        if name.eq_ignore_ascii_case("UTC") {
            return Ok(Self::UTC);
        }
        fn folded(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().map(|byte| byte.to_ascii_lowercase())
        }
        let place = ZONES[1..].binary_search_by(|entry| folded(&entry.name).cmp(folded(name)));
        let zone = place.ok().and_then(|place| u16::try_from(place + 1).ok()).map(Self);
        zone.ok_or_else(|| TimeError::new(name, "a time zone such as Europe/Berlin"))
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
