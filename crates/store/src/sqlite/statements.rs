//! The contract's operations on one connection.

use rusqlite::types::Assign;
use rusqlite::{
    CachedStatement, Connection, OptionalExtension, Params, Result, ToSql, params, params_from_iter,
};
use smol_str::SmolStr;

use crate::sql::{self, Parameter, Select};
use crate::{Batch, Record, RecordChange, Row, RowChange, RowKey, Table};

/// The statements that nearly every batch needs. Finding one in the connection's cache costs as much
/// as running it, so a transaction takes them once for all its batches.
pub(super) struct Committer<'c> {
    connection: &'c Connection,
    fence: CachedStatement<'c>,
    find_row: CachedStatement<'c>,
    put_record: CachedStatement<'c>,
    delete_record: CachedStatement<'c>,
    put_row: CachedStatement<'c>,
    delete_row: CachedStatement<'c>,
}

impl<'c> Committer<'c> {
    pub(super) fn new(connection: &'c Connection) -> Result<Self> {
        let prepare = |text| connection.prepare_cached(text);
        Ok(Self {
            connection,
            fence: prepare("SELECT fence FROM instances WHERE id = ?")?,
            find_row: prepare(
                "SELECT 1 FROM list_rows WHERE list = ? AND instance = ? AND id = ? AND name = ?",
            )?,
            put_record: prepare(
                "INSERT INTO records VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET bytes = excluded.bytes",
            )?,
            delete_record: prepare("DELETE FROM records WHERE instance = ? AND key = ?")?,
            put_row: prepare(
                "INSERT INTO list_rows VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
                 SET label = excluded.label, at = excluded.at, body = excluded.body",
            )?,
            delete_row: prepare(
                "DELETE FROM list_rows WHERE list = ? AND instance = ? AND id = ? AND name = ?",
            )?,
        })
    }

    /// Applies a batch if its guards hold, and tells whether they did. They are all tested before
    /// the first change, so a conflict has nothing to undo.
    pub(super) fn commit(&mut self, batch: &Batch) -> Result<bool> {
        if !self.admits(batch)? {
            return Ok(false);
        }
        if let Some(lease) = batch.lease {
            let instance = lease.instance.cast_signed();
            if batch.creates {
                let values = [instance, lease.fence.cast_signed()];
                execute(self.connection, "INSERT INTO instances VALUES (?, ?)", values)?;
            }
            batch.records.iter().try_for_each(|change| self.change_record(instance, change))?;
        }
        batch.rows.iter().try_for_each(|change| self.change_row(change))?;
        batch.purged.iter().try_for_each(|it| purge(self.connection, it.cast_signed()))?;
        Ok(true)
    }

    fn admits(&mut self, batch: &Batch) -> Result<bool> {
        if let Some(lease) = batch.lease {
            let fence =
                self.fence.query_one([lease.instance.cast_signed()], |row| unsigned(row, 0));
            if fence.optional()? != (!batch.creates).then_some(lease.fence) {
                return Ok(false);
            }
        }
        for change in &batch.rows {
            if let Some(must_exist) = change.must_exist()
                && self.find_row.exists(sql::key_columns(change.key()))? != must_exist
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn change_record(&mut self, instance: i64, change: &RecordChange) -> Result<()> {
        match change {
            RecordChange::Put(key, bytes) => self.put_record.execute((instance, key, bytes)),
            RecordChange::Delete(key) => self.delete_record.execute((instance, key)),
            RecordChange::DeletePrefix(prefix) => execute(
                self.connection,
                "DELETE FROM records WHERE instance = ? AND key >= ? AND key < ?",
                (instance, prefix, sql::prefix_end(prefix)),
            ),
        }
        .map(drop)
    }

    fn change_row(&mut self, change: &RowChange) -> Result<()> {
        let key @ (table, instance, id, name) = sql::key_columns(change.key());
        match change.row() {
            Some(row @ Row { at, body, .. }) => {
                let label = row.stored_label().map(|label| label.as_bytes());
                self.put_row.execute(params![table, instance, id, name, label, at, body])
            }
            None => self.delete_row.execute(key),
        }
        .map(drop)
    }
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
        let key = RowKey::new(table, unsigned(row, 0)?, unsigned(row, 1)?)
            .named(text(row, 2)?.unwrap_or_default());
        Ok(Row::from_stored(key, text(row, 3)?, row.get(4)?, row.get(5)?))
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

fn text(row: &rusqlite::Row, column: usize) -> Result<Option<SmolStr>> {
    Ok(row.get_ref(column)?.as_blob_or_null()?.map(|it| String::from_utf8_lossy(it).into()))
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
        let row = |id| RowChange::Put(Row::new(key(id), "", 0, vec![]));
        let batch = Batch::of_rows((0..length).map(row).collect());
        Committer::new(&connection).unwrap().commit(&batch).unwrap();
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
