//! The contract's operations on one connection.

use rusqlite::types::Assign;
use rusqlite::{Connection, OptionalExtension, Params, Result, ToSql, params, params_from_iter};
use smol_str::SmolStr;

use crate::sql::{self, Parameter, Select};
use crate::{Batch, Record, RecordChange, Row, RowChange, RowKey, Table};

/// Applies a batch if its guards hold, and tells whether they did. They are all tested before the
/// first change, so a conflict has nothing to undo.
pub(super) fn commit(connection: &Connection, batch: &Batch) -> Result<bool> {
    if !admits(connection, batch)? {
        return Ok(false);
    }
    if let Some(lease) = batch.lease {
        let instance = lease.instance.cast_signed();
        if batch.creates {
            let values = [instance, lease.fence.cast_signed()];
            execute(connection, "INSERT INTO instances VALUES (?, ?)", values)?;
        }
        change_records(connection, instance, &batch.records)?;
    }
    change_rows(connection, &batch.rows)?;
    batch.purged.iter().try_for_each(|instance| purge(connection, instance.cast_signed()))?;
    Ok(true)
}

fn admits(connection: &Connection, batch: &Batch) -> Result<bool> {
    if let Some(lease) = batch.lease {
        let fence = number(connection, "SELECT fence FROM instances WHERE id = ?", lease.instance)?;
        if fence != (!batch.creates).then_some(lease.fence) {
            return Ok(false);
        }
    }
    let mut find = connection.prepare_cached(
        "SELECT 1 FROM list_rows WHERE list = ? AND instance = ? AND id = ? AND name = ?",
    )?;
    for change in &batch.rows {
        if let Some(must_exist) = change.must_exist()
            && find.exists(sql::key_columns(change.key()))? != must_exist
        {
            return Ok(false);
        }
    }
    Ok(true)
}

fn change_records(connection: &Connection, instance: i64, changes: &[RecordChange]) -> Result<()> {
    let mut put = connection.prepare_cached(
        "INSERT INTO records VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET bytes = excluded.bytes",
    )?;
    let mut delete =
        connection.prepare_cached("DELETE FROM records WHERE instance = ? AND key = ?")?;
    for change in changes {
        match change {
            RecordChange::Put(key, bytes) => put.execute((instance, key, bytes)),
            RecordChange::Delete(key) => delete.execute((instance, key)),
            RecordChange::DeletePrefix(prefix) => execute(
                connection,
                "DELETE FROM records WHERE instance = ? AND key >= ? AND key < ?",
                (instance, prefix, sql::prefix_end(prefix)),
            ),
        }?;
    }
    Ok(())
}

fn change_rows(connection: &Connection, changes: &[RowChange]) -> Result<()> {
    let mut put = connection.prepare_cached(
        "INSERT INTO list_rows VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
         SET label = excluded.label, at = excluded.at, body = excluded.body",
    )?;
    let mut delete = connection.prepare_cached(
        "DELETE FROM list_rows WHERE list = ? AND instance = ? AND id = ? AND name = ?",
    )?;
    for change in changes {
        let key @ (table, instance, id, name) = sql::key_columns(change.key());
        match change.row() {
            Some(Row { label, at, body, .. }) => {
                put.execute(params![table, instance, id, name, label.as_bytes(), at, body])
            }
            None => delete.execute(key),
        }?;
    }
    Ok(())
}

fn purge(connection: &Connection, instance: i64) -> Result<()> {
    execute(connection, "DELETE FROM instances WHERE id = ?", [instance])?;
    execute(connection, "DELETE FROM records WHERE instance = ?", [instance])?;
    let mut delete =
        connection.prepare_cached("DELETE FROM list_rows WHERE list = ? AND instance = ?")?;
    let last = connection
        .prepare_cached("SELECT coalesce(max(list), 0) FROM list_rows")?
        .query_row([], |row| row.get(0))?;
    (0..=last).try_for_each(|table: i64| delete.execute([table, instance]).map(drop))
}

pub(super) fn raise_fence(connection: &Connection, instance: u64) -> Result<Option<u64>> {
    let raise = "UPDATE instances SET fence = fence + 1 WHERE id = ? RETURNING fence";
    number(connection, raise, instance)
}

pub(super) fn reserve(connection: &Connection, count: u64) -> Result<Option<u64>> {
    number(connection, sql::RESERVE, count)
}

pub(super) fn records(connection: &Connection, instance: u64) -> Result<Vec<Record>> {
    let mut select = connection.prepare_cached(sql::RECORDS)?;
    select.query_map([instance.cast_signed()], |row| row.try_into())?.collect()
}

pub(super) fn rows(connection: &Connection, table: Table, select: &Select) -> Result<Vec<Row>> {
    let mut statement = connection.prepare_cached(&select.text)?;
    let rows = statement.query_map(params_from_iter(&select.parameters), |row| {
        let key = RowKey::new(table, unsigned(row, 0)?, unsigned(row, 1)?).named(text(row, 2)?);
        Ok(Row { key, label: text(row, 3)?, at: row.get(4)?, body: row.get(5)? })
    })?;
    rows.collect()
}

pub(super) fn count(connection: &Connection, select: &Select) -> Result<u64> {
    let mut statement = connection.prepare_cached(&select.text)?;
    statement.query_row(params_from_iter(&select.parameters), |row| unsigned(row, 0))
}

fn execute(connection: &Connection, statement: &str, parameters: impl Params) -> Result<usize> {
    connection.prepare_cached(statement)?.execute(parameters)
}

fn number(connection: &Connection, statement: &str, parameter: u64) -> Result<Option<u64>> {
    let mut statement = connection.prepare_cached(statement)?;
    statement.query_one([parameter.cast_signed()], |row| unsigned(row, 0)).optional()
}

fn unsigned(row: &rusqlite::Row, column: usize) -> Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}

fn text(row: &rusqlite::Row, column: usize) -> Result<SmolStr> {
    Ok(String::from_utf8_lossy(row.get_ref(column)?.as_blob()?).into())
}

impl ToSql for Parameter {
    fn to_sql(&self, target: Assign<'_>) -> Result<()> {
        match self {
            Self::Number(number) => number.to_sql(target),
            Self::Bytes(bytes) => bytes.to_sql(target),
        }
    }
}

#[cfg(test)]
mod tests {
    use rusqlite::StatementStatus;

    use super::*;
    use crate::{Order, Query};

    /// How many instructions SQLite runs for a page from the middle of a table.
    fn steps(length: u64, query: &Query) -> i32 {
        let connection = Connection::open_in_memory().unwrap();
        super::super::file::STEPS.iter().for_each(|step| connection.execute_batch(step).unwrap());
        let key = |id| RowKey::new(Table(1), 1, id);
        let row = |id| RowChange::Put(Row { key: key(id), label: "".into(), at: 0, body: vec![] });
        change_rows(&connection, &(0..length).map(row).collect::<Vec<_>>()).unwrap();
        let page = Query { after: Some((0, key(length / 2))), ..query.clone().limit(10) };
        let select = Select::rows(&page);
        assert_eq!(rows(&connection, Table(1), &select).unwrap().len(), 10);
        connection.prepare_cached(&select.text).unwrap().get_status(StatementStatus::VmStep)
    }

    #[test]
    fn a_page_costs_the_same_in_a_list_of_any_length() {
        let by_key = [Query::all(Table(1)), Query::of(Table(1), 1)];
        let backwards = by_key.clone().map(|query| Query { order: Order::KeyDescending, ..query });
        for query in by_key.iter().chain(&backwards).chain([&Query::oldest(Table(1), "", "")]) {
            assert_eq!(steps(100, query), steps(2000, query), "{query:?}");
        }
    }
}
