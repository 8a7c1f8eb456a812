//! The syntax of each language that the highlighter supports. Similar languages share an entry.

pub(super) struct Language {
    /// The language's names in code fences, and its file extensions.
    names: &'static [&'static str],
    /// The opening and closing delimiter of each kind of comment.
    pub(super) comments: &'static [(&'static str, &'static str)],
    /// The string delimiters, longest first, so that `"""` is tried before `"`.
    pub(super) quotes: &'static [&'static str],
    keywords: &'static str,
}

const SQL: &str = "sql";
const HASH_COMMENTS: &[(&str, &str)] = &[("#", "\n")];
const SLASH_COMMENTS: &[(&str, &str)] = &[("//", "\n"), ("/*", "*/")];
const BOTH_QUOTES: &[&str] = &["\"", "'"];

const LANGUAGES: &[Language] = &[
    Language {
        names: &["python", "py", "python3"],
        comments: HASH_COMMENTS,
        quotes: &["\"\"\"", "'''", "\"", "'"],
        keywords: "False None True and as assert async await break class continue def del elif else except finally for \
            from global if import in is lambda nonlocal not or pass raise return try while with yield",
    },
    Language {
        names: &["javascript", "js", "jsx", "mjs", "typescript", "ts", "tsx"],
        comments: SLASH_COMMENTS,
        quotes: &["\"", "'", "`"],
        keywords: "as async await break case catch class const continue default delete do else enum export extends \
            false finally for from function if import in instanceof interface let new null of return static super \
            switch this throw true try type typeof undefined var void while yield",
    },
    Language {
        names: &["rust", "rs"],
        comments: SLASH_COMMENTS,
        quotes: &["\""],
        keywords: "Self as async await break const continue crate dyn else enum false fn for if impl in let loop match \
            mod move mut pub ref return self static struct super trait true type unsafe use where while",
    },
    Language {
        names: &["go", "golang"],
        comments: SLASH_COMMENTS,
        quotes: &["\"", "'", "`"],
        keywords: "break case chan const continue default defer else false for func go if import interface map nil \
            package range return select struct switch true type var",
    },
    Language {
        names: &[
            "c", "h", "cpp", "c++", "cs", "csharp", "java", "kotlin", "kt", "swift", "scala", "dart", "php",
        ],
        comments: SLASH_COMMENTS,
        quotes: BOTH_QUOTES,
        keywords: "auto bool boolean break case catch char class const continue default do double else enum extends \
            false final float for fun func function if implements import include int interface let long namespace new \
            null nullptr override package private protected public return static struct switch template this throw \
            true try typedef unsigned using val var void while",
    },
    Language {
        names: &["bash", "sh", "shell", "zsh", "console", "dockerfile", "makefile"],
        comments: HASH_COMMENTS,
        quotes: BOTH_QUOTES,
        keywords: "case do done elif else esac export fi for function if in local return then until while \
            CMD COPY ENTRYPOINT ENV FROM RUN WORKDIR",
    },
    Language {
        names: &["ruby", "rb", "r", "julia", "perl"],
        comments: HASH_COMMENTS,
        quotes: BOTH_QUOTES,
        keywords: "FALSE NULL TRUE begin class def do else elsif end false for function if in module nil require rescue \
            return self true unless when while yield",
    },
    Language {
        names: &[SQL],
        comments: &[("--", "\n"), ("/*", "*/")],
        quotes: &["'"],
        keywords: "all alter and as asc between by case create delete desc distinct drop else end exists from group \
            having in index inner insert into is join key left like limit not null on or order over partition primary \
            select set table then union update values when where with",
    },
    Language {
        names: &["json", "jsonc", "jsonl"],
        comments: SLASH_COMMENTS,
        quotes: &["\""],
        keywords: "false null true",
    },
    Language {
        names: &["yaml", "yml", "toml", "ini"],
        comments: HASH_COMMENTS,
        quotes: BOTH_QUOTES,
        keywords: "false null true",
    },
    Language {
        names: &["css", "scss"],
        comments: &[("/*", "*/")],
        quotes: BOTH_QUOTES,
        keywords: "important media",
    },
    Language {
        names: &["html", "xml", "svg"],
        comments: &[("<!--", "-->")],
        quotes: &["\""],
        keywords: "",
    },
];

pub(super) fn find(name: &str) -> Option<&'static Language> {
    LANGUAGES
        .iter()
        .find(|language| language.names.iter().any(|known| known.eq_ignore_ascii_case(name)))
}

impl Language {
    pub(super) fn has_keyword(&self, word: &str) -> bool {
        let ignores_case = self.names == [SQL];
        self.keywords
            .split(' ')
            .any(|keyword| keyword == word || ignores_case && keyword.eq_ignore_ascii_case(word))
    }
}
