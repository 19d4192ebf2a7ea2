//! Times, durations and zones, read and written as ISO 8601.

mod duration;
mod notation;
mod zone;

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime, civil};

pub use duration::Duration;
pub use zone::Zone;

const DAY: i64 = 86_400;
/// The calendar repeats every 400 years, weekdays included.
const CYCLE_YEARS: i64 = 400;
const CYCLE_SECONDS: i64 = 146_097 * DAY;
const MAX_YEAR: i64 = 999_999_999;
const EPOCH: civil::DateTime = civil::date(1970, 1, 1).at(0, 0, 0, 0);

/// Text is not the time, the duration or the zone that it should be.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not {wanted}")]
pub struct TimeError {
    text: String,
    wanted: &'static str,
}

impl TimeError {
    fn new(text: &str, wanted: &'static str) -> Self {
        Self { text: text.chars().take(80).collect(), wanted }
    }
}

/// Which parts of a [`Time`] were given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TimeForm {
    /// A date and a time with an offset from UTC, or a zone.
    Instant,
    /// A date and a time without an offset.
    Local,
    /// A date, taken as its midnight.
    Date,
    /// A time of day, with or without an offset or a zone, taken as on 1 January 1970.
    TimeOfDay,
}

/// A point in time that keeps its offset or its zone, in the years ±999,999,999.
///
/// Times compare by their instants. For that, one without an offset counts as UTC;
/// [`Time::or_in`] places it in another zone first.
///
/// ```
/// use thresher_data_plane::Time;
///
/// let winter: Time = "2030-03-30T10:00:00@Europe/Berlin".parse()?;
/// let summer = winter.checked_add_days(1).ok_or("out of range")?;
/// assert_eq!(summer.to_string(), "2030-03-31T10:00:00+02:00[Europe/Berlin]");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
pub struct Time {
    /// What its wall clock shows, counted from the start of 1970.
    seconds: i64,
    nanoseconds: i32,
    offset: Offset,
    zone: Option<Zone>,
    has_offset: bool,
    form: TimeForm,
}

/// A wall clock in any year, as one that `jiff` can hold and the cycles by which it was moved.
/// Zones have the same rules in both.
#[derive(Clone, Copy)]
struct Folded {
    clock: civil::DateTime,
    cycles: i64,
}

impl Folded {
    /// The cycles that bring a year well within ±9999.
    fn cycles_in(year: i64) -> i64 {
        (year - year.clamp(-9000, 9000)) / CYCLE_YEARS
    }

    fn of(seconds: i64, nanoseconds: i32) -> Self {
        let cycles = Self::cycles_in(1970 + seconds / (CYCLE_SECONDS / CYCLE_YEARS));
        let since = SignedDuration::new(seconds - cycles * CYCLE_SECONDS, nanoseconds);
        Self { clock: EPOCH.saturating_add(since), cycles }
    }

    fn year(self) -> i64 {
        i64::from(self.clock.year()) + self.cycles * CYCLE_YEARS
    }

    fn seconds(self) -> i64 {
        let whole = self.clock.duration_since(EPOCH)
            - SignedDuration::from_nanos(self.clock.subsec_nanosecond().into());
        whole.as_secs() + self.cycles * CYCLE_SECONDS
    }
}

impl Time {
    /// The time that a wall clock shows at an offset, cut down to the parts of `form`.
    /// Only an instant keeps the offset.
    pub fn new(clock: civil::DateTime, offset: Offset, form: TimeForm) -> Option<Self> {
        let local = Self::from(clock);
        Some(match form {
            TimeForm::Instant => local.at_offset(offset),
            TimeForm::Local => local,
            TimeForm::Date => local.date(),
            TimeForm::TimeOfDay => local.time_of_day(),
        })
    }

    /// A date; `None` where the calendar has no such day.
    pub fn from_date(year: i64, month: i8, day: i8) -> Option<Self> {
        let cycles = (year.unsigned_abs() <= MAX_YEAR as u64).then(|| Folded::cycles_in(year))?;
        let date = civil::Date::new((year - cycles * CYCLE_YEARS) as i16, month, day).ok()?;
        Some(Self::local(Folded { clock: date.into(), cycles }).date())
    }

    fn local(folded: Folded) -> Self {
        Self {
            seconds: folded.seconds(),
            nanoseconds: folded.clock.subsec_nanosecond(),
            offset: Offset::UTC,
            zone: None,
            has_offset: false,
            form: TimeForm::Local,
        }
    }

    fn folded(self) -> Folded {
        Folded::of(self.seconds, self.nanoseconds)
    }

    /// The instant, or the nearest that a [`Timestamp`] can be. Those end with the year 9999.
    pub fn timestamp(self) -> Timestamp {
        let nearest = if self.seconds < 0 { Timestamp::MIN } else { Timestamp::MAX };
        self.checked_timestamp().unwrap_or(nearest)
    }

    /// The instant, if a [`Timestamp`] can be it.
    pub fn checked_timestamp(self) -> Option<Timestamp> {
        let (seconds, nanoseconds) = self.instant();
        Timestamp::new(seconds, nanoseconds).ok()
    }

    fn instant(self) -> (i64, i32) {
        (self.seconds - i64::from(self.offset.seconds()), self.nanoseconds)
    }

    /// The date and time on its wall clock. Past the year 9999 it is in a year with the same
    /// calendar, and only [`Time::year`] tells the real one.
    pub fn clock(self) -> civil::DateTime {
        let since = SignedDuration::new(self.seconds, self.nanoseconds);
        EPOCH.checked_add(since).unwrap_or_else(|_| self.folded().clock)
    }

    /// The year on its wall clock.
    pub fn year(self) -> i64 {
        self.folded().year()
    }

    /// Its offset from UTC; zero where it has none.
    pub fn offset(self) -> Offset {
        self.offset
    }

    /// Whether it was given an offset or a zone.
    pub fn has_offset(self) -> bool {
        self.has_offset
    }

    /// Its zone, if it was given one.
    pub fn zone(self) -> Option<Zone> {
        self.zone
    }

    /// Which parts it has.
    pub fn form(self) -> TimeForm {
        self.form
    }

    /// The date on its wall clock.
    #[must_use]
    pub fn date(self) -> Self {
        let seconds = self.seconds - self.seconds.rem_euclid(DAY);
        Self { seconds, nanoseconds: 0, form: TimeForm::Date, ..self.without_offset() }
    }

    /// The time of day on its wall clock, with its offset or zone.
    #[must_use]
    pub fn time_of_day(self) -> Self {
        let time =
            Self { seconds: self.seconds.rem_euclid(DAY), form: TimeForm::TimeOfDay, ..self };
        self.zone.map_or(time, |zone| time.in_zone(zone))
    }

    /// Its date at the time of day of `time`, with the offset or the zone of that.
    #[must_use]
    pub fn at(self, time: Self) -> Self {
        let seconds = self.date().seconds + time.seconds.rem_euclid(DAY);
        let form = if time.has_offset { TimeForm::Instant } else { TimeForm::Local };
        let joined = Self { seconds, form, ..time };
        time.zone.map_or(joined, |zone| joined.in_zone(zone))
    }

    /// What its wall clock shows, with no offset and no zone.
    #[must_use]
    pub fn without_offset(self) -> Self {
        let form = if self.form == TimeForm::Instant { TimeForm::Local } else { self.form };
        Self { offset: Offset::UTC, zone: None, has_offset: false, form, ..self }
    }

    /// The same wall clock at an offset.
    #[must_use]
    pub fn at_offset(self, offset: Offset) -> Self {
        let form = if self.form == TimeForm::TimeOfDay { self.form } else { TimeForm::Instant };
        Self { offset, zone: None, has_offset: true, form, ..self }
    }

    /// The same wall clock in a zone. A time that the zone skips moves on by the length of the gap,
    /// and one that it repeats is the first of the two.
    #[must_use]
    pub fn in_zone(self, zone: Zone) -> Self {
        match zone.rules().to_ambiguous_timestamp(self.folded().clock).offset() {
            AmbiguousOffset::Unambiguous { offset }
            | AmbiguousOffset::Fold { before: offset, .. } => {
                Self { zone: Some(zone), ..self.at_offset(offset) }
            }
            AmbiguousOffset::Gap { before, .. } => self.at_offset(before).to_zone(zone),
        }
    }

    /// The time itself if it has an offset, and else its wall clock [in a zone](Self::in_zone).
    #[must_use]
    pub fn or_in(self, zone: Zone) -> Self {
        if self.has_offset { self } else { self.in_zone(zone) }
    }

    /// The same instant at another offset.
    #[must_use]
    pub fn to_offset(self, offset: Offset) -> Self {
        let seconds = self.instant().0 + i64::from(offset.seconds());
        Self { seconds, ..self.at_offset(offset) }.cut()
    }

    /// The same instant in another zone.
    #[must_use]
    pub fn to_zone(self, zone: Zone) -> Self {
        let instant = Offset::UTC.to_timestamp(Folded::of(self.instant().0, 0).clock);
        let offset = instant.map_or(self.offset, |instant| zone.rules().to_offset(instant));
        Self { zone: Some(zone), ..self.to_offset(offset) }
    }

    /// The time a duration later, in the same form; `None` past the calendar's end. Months move the
    /// wall clock and the rest moves the instant, so a day is 24 hours here in every zone.
    pub fn checked_add(self, duration: Duration) -> Option<Self> {
        let start = if duration.months() == 0 { self } else { self.add_months(duration.months())? };
        let since = SignedDuration::new(start.seconds, start.nanoseconds);
        let nanoseconds = since.checked_add(duration.exact())?.as_nanos();
        let moved = Self {
            seconds: nanoseconds.div_euclid(1_000_000_000).try_into().ok()?,
            nanoseconds: nanoseconds.rem_euclid(1_000_000_000) as i32,
            ..start
        };
        let moved = moved.cut().in_calendar()?;
        moved.zone.map_or(moved, |zone| moved.to_zone(zone)).in_calendar()
    }

    /// The same time of day so many days later, however long they are in its zone.
    pub fn checked_add_days(self, days: i64) -> Option<Self> {
        if days == 0 {
            return Some(self);
        }
        self.with_wall_clock(self.seconds.checked_add(days.checked_mul(DAY)?)?)
    }

    /// How long after `earlier` it is.
    pub fn duration_since(self, earlier: Self) -> SignedDuration {
        let ((end, end_fraction), (start, start_fraction)) = (self.instant(), earlier.instant());
        SignedDuration::new(end - start, end_fraction - start_fraction)
    }

    fn add_months(self, months: i32) -> Option<Self> {
        let (Folded { clock, cycles }, months) = (self.folded(), i64::from(months));
        let clock = clock.checked_add(Span::new().months(months % (12 * CYCLE_YEARS))).ok()?;
        let cycles = cycles + months / (12 * CYCLE_YEARS);
        self.with_wall_clock(Folded { clock, cycles }.seconds())
    }

    fn with_wall_clock(self, seconds: i64) -> Option<Self> {
        let moved = Self { seconds, ..self }.cut().in_calendar()?;
        Some(moved.zone.map_or(moved, |zone| moved.in_zone(zone)))
    }

    /// Drops what its form does not have.
    fn cut(self) -> Self {
        match self.form {
            TimeForm::Date => self.date(),
            TimeForm::TimeOfDay => Self { seconds: self.seconds.rem_euclid(DAY), ..self },
            TimeForm::Instant | TimeForm::Local => self,
        }
    }

    fn in_calendar(self) -> Option<Self> {
        let is_near = self.seconds.unsigned_abs() < 1 << 40;
        let is_countable = self.seconds.unsigned_abs() < 1 << 60;
        (is_near || (is_countable && self.year().abs() <= MAX_YEAR)).then_some(self)
    }
}

impl From<Timestamp> for Time {
    fn from(instant: Timestamp) -> Self {
        Self::from(Offset::UTC.to_datetime(instant)).at_offset(Offset::UTC)
    }
}

impl From<civil::DateTime> for Time {
    fn from(clock: civil::DateTime) -> Self {
        Self::local(Folded { clock, cycles: 0 })
    }
}

impl From<civil::Date> for Time {
    fn from(date: civil::Date) -> Self {
        Self::from(civil::DateTime::from(date)).date()
    }
}

impl From<civil::Time> for Time {
    fn from(time: civil::Time) -> Self {
        Self::from(time.on(1970, 1, 1)).time_of_day()
    }
}

impl From<&ZonedDateTime> for Time {
    fn from(zoned: &ZonedDateTime) -> Self {
        let zone = zoned.time_zone().iana_name().and_then(|name| name.parse().ok());
        Self { zone, ..Self::from(zoned.datetime()).at_offset(zoned.offset()) }
    }
}

impl From<Time> for ZonedDateTime {
    fn from(time: Time) -> Self {
        let rules = time.zone.map_or(TimeZone::fixed(time.offset), |zone| zone.rules().clone());
        time.timestamp().to_zoned_datetime(rules)
    }
}

impl PartialEq for Time {
    fn eq(&self, other: &Self) -> bool {
        self.instant() == other.instant()
    }
}

impl Eq for Time {}

impl PartialOrd for Time {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.instant().cmp(&other.instant()))
    }
}

impl Hash for Time {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.instant().hash(state);
    }
}
