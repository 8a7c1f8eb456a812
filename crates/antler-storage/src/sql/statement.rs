//! SQL statements that change the database. They have named placeholders, and can be built from several fragments.
//!
//! The compiler parses the placeholders as a format string, and they are numbered when the statement is run. No SQL is
//! parsed at run time, so a `$` in a literal or a comment is just text.

use std::fmt;

use super::{Argument, Sql};
use crate::Result;
use crate::database::Connection;

/// Builds a [`Statement`] from SQL with `{name}` placeholders and a value for each. Write a literal brace twice.
///
/// ```text
/// statement!("DELETE FROM runs WHERE run_id = {run_id}", run_id = run_id.0)
/// ```
macro_rules! statement {
    ($sql:literal $(, $name:ident = $value:expr)* $(,)?) => {
        $crate::sql::Statement::new(
            |text, _parameters| std::fmt::Write::write_fmt(text, format_args!($sql $(, $name = _parameters.allocate())*)),
            vec![$($value.into()),*],
        )
    };
}
pub(crate) use statement;

/// Appends a fragment of SQL to the text, and allocates a parameter for each of the fragment's placeholders.
type WriteFragment = fn(&mut String, &mut Parameters) -> fmt::Result;

/// A statement whose parameters have no numbers yet, so that fragments can be appended to it.
pub(crate) struct Statement {
    fragments: Vec<WriteFragment>,
    arguments: Vec<Argument>,
}

impl Statement {
    /// Call this through [`statement!`], which keeps the placeholders and the arguments in the same order.
    pub(crate) fn new(fragment: WriteFragment, arguments: Vec<Argument>) -> Self {
        Self {
            fragments: vec![fragment],
            arguments,
        }
    }

    /// Appends the text and the arguments of `other`.
    pub(crate) fn append(&mut self, other: Self) {
        self.fragments.extend(other.fragments);
        self.arguments.extend(other.arguments);
    }

    /// Runs the statement, and returns how many rows it changed.
    pub(crate) async fn execute(self, db: &mut Connection) -> Result<u64> {
        let mut text = String::new();
        let mut parameters = Parameters { allocated: 0 };
        for write in self.fragments {
            write(&mut text, &mut parameters).expect("writing to a String cannot fail");
        }
        Sql {
            arguments: self.arguments,
            ..Sql::new(text)
        }
        .execute(db)
        .await
    }
}

/// Allocates the parameters `$1`, `$2` and so on.
pub(crate) struct Parameters {
    allocated: usize,
}

impl Parameters {
    pub(crate) fn allocate(&mut self) -> impl fmt::Display + use<> {
        self.allocated += 1;
        let number = self.allocated;
        fmt::from_fn(move |f| write!(f, "${number}"))
    }
}

impl Connection {
    /// Runs `statements` in order.
    pub(crate) async fn execute_all(&mut self, statements: impl IntoIterator<Item = Statement>) -> Result<()> {
        for statement in statements {
            statement.execute(self).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sqlite::SqliteConnection;

    #[tokio::test]
    async fn each_statement_gets_its_own_arguments_and_a_dollar_sign_is_plain_text() {
        let mut db = Connection::Sqlite(SqliteConnection::open_for_writing(":memory:".as_ref()).unwrap());
        statement!("CREATE TABLE notes (note TEXT)")
            .execute(&mut db)
            .await
            .unwrap();

        db.execute_all([
            statement!(
                "INSERT INTO notes VALUES ({b} || {a} || {b}) -- it's $1",
                a = "a",
                b = "b"
            ),
            statement!(
                "INSERT INTO notes VALUES (json_extract({json}, '$.path'))",
                json = r#"{"path": "found"}"#
            ),
            statement!("INSERT INTO notes VALUES ('$1 {{}} ' || {text})", text = "$2"),
        ])
        .await
        .unwrap();

        let select = Sql::new("SELECT note FROM notes ORDER BY rowid");
        let notes = select
            .all(&mut db, |row| Ok(row.text("note")?.into_owned()))
            .await
            .unwrap();
        assert_eq!(notes, ["bab", "found", "$1 {} $2"]);
    }
}
