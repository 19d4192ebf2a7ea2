//! The statements that need no lease.

use smol_str::SmolStr;
use tokio_postgres::types::ToSql;

use super::database::Database;
use crate::sql::{self, Parameter, Select};
use crate::{Error, Record, Row, RowKey, Table};

pub(super) async fn records(database: &Database, instance: u64) -> Result<Vec<Record>, Error> {
    let rows = database.query(sql::RECORDS, &[&instance.cast_signed()]).await?;
    rows.into_iter().map(|row| Ok((database.column(&row, 0)?, database.column(&row, 1)?))).collect()
}

pub(super) async fn rows(
    database: &Database,
    table: Table,
    select: Select,
) -> Result<Vec<Row>, Error> {
    let decode = |row: tokio_postgres::Row| {
        let number = |at| database.column(&row, at).map(i64::cast_unsigned);
        let text = |at| {
            let bytes = database.column::<Option<&[u8]>>(&row, at)?;
            Ok::<_, Error>(bytes.map(|it| SmolStr::from(String::from_utf8_lossy(it))))
        };
        let key = RowKey::new(table, number(0)?, number(1)?).named(text(2)?.unwrap_or_default());
        Ok(Row::from_stored(key, text(3)?, database.column(&row, 4)?, database.column(&row, 5)?))
    };
    database.query(&select.text, &parameters(&select)).await?.into_iter().map(decode).collect()
}

pub(super) async fn count(database: &Database, select: Select) -> Result<u64, Error> {
    let count = database.value(&select.text, &parameters(&select)).await?;
    Ok(count.map_or(0, i64::cast_unsigned))
}

fn parameters(select: &Select) -> Vec<&(dyn ToSql + Sync)> {
    let each = select.parameters.iter().map(|parameter| match parameter {
        Parameter::Number(number) => number as &(dyn ToSql + Sync),
        Parameter::Bytes(bytes) => bytes,
    });
    each.collect()
}
