//! A parsed program.

use std::rc::Rc;

use crate::builtins::Builtin;
use crate::regexes::Pattern;
use crate::value::Value;

/// The variables that awk itself uses. They are the first globals, in this order.
#[derive(Clone, Copy)]
pub enum Special {
    Nr,
    Fnr,
    Fs,
    Ofs,
    Ors,
    Rs,
    Fpat,
    Subsep,
    Convfmt,
    Ofmt,
    Rstart,
    Rlength,
    Filename,
    Argc,
    Argv,
    Environ,
    Procinfo,
    Ignorecase,
}

pub const SPECIAL_NAMES: &str = "NR FNR FS OFS ORS RS FPAT SUBSEP CONVFMT OFMT RSTART RLENGTH FILENAME ARGC ARGV ENVIRON PROCINFO IGNORECASE";

/// gawk gives these a meaning, so a program that uses one would go wrong without a word.
pub const UNSUPPORTED_NAMES: [&str; 8] =
    ["INPLACE_SUFFIX", "FIELDWIDTHS", "RT", "ARGIND", "BEGINFILE", "ENDFILE", "SYMTAB", "FUNCTAB"];

#[derive(Default)]
pub struct Program {
    pub begin: Vec<Statement>,
    pub rules: Vec<Rule>,
    pub end: Vec<Statement>,
    pub functions: Vec<Option<Function>>,
    pub globals: Vec<String>,
}

pub struct Rule {
    pub first: Option<Expr>,
    pub last: Option<Expr>,
    pub action: Statement,
}

pub struct Function {
    pub parameter_count: usize,
    pub body: Statement,
}

pub enum Statement {
    Expr(Expr),
    Print {
        formatted: bool,
        arguments: Vec<Expr>,
        target: Option<(Redirect, Expr)>,
    },
    Block(Vec<Statement>),
    If(Expr, Box<Statement>, Option<Box<Statement>>),
    /// `for`, `while` and `do`, which skips the first test.
    Loop {
        skips_first_test: bool,
        condition: Option<Expr>,
        step: Option<Expr>,
        body: Box<Statement>,
    },
    ForIn(Expr, Expr, Box<Statement>),
    Delete(Expr),
    Break,
    Continue,
    Next,
    NextFile,
    Exit(Option<Expr>),
    Return(Option<Expr>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Redirect {
    File,
    Append,
    Command,
}

pub enum Expr {
    Constant(Value),
    Regex(Rc<Pattern>),
    Global(usize),
    Local(usize),
    FieldCount,
    Field(Box<Expr>),
    Element(Box<Expr>, Vec<Expr>),
    /// Expressions in parentheses.
    Group(Vec<Expr>),
    Assign(Box<Expr>, Option<Arithmetic>, Box<Expr>),
    /// `x++` and `x--`. The prefix forms are assignments.
    Postfix(Box<Expr>, f64),
    Arithmetic(Box<Expr>, Arithmetic, Box<Expr>),
    Compare(Box<Expr>, Comparison, Box<Expr>),
    Matches(Box<Expr>, Box<Expr>),
    Concatenate(Vec<Expr>),
    In(Vec<Expr>, Box<Expr>),
    Not(Box<Expr>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    Conditional(Box<[Expr; 3]>),
    Call(usize, Vec<Expr>),
    Builtin(Builtin, Vec<Expr>),
    Getline {
        source: Option<(Redirect, Box<Expr>)>,
        target: Option<Box<Expr>>,
    },
}

impl Expr {
    pub fn number(number: f64) -> Self {
        Self::Constant(Value::Number(number))
    }

    pub fn whole_record() -> Self {
        Self::Field(Box::new(Self::number(0.0)))
    }

    pub fn is_assignable(&self) -> bool {
        matches!(
            self,
            Self::Global(_) | Self::Local(_) | Self::FieldCount | Self::Field(_) | Self::Element(..)
        )
    }
}

#[derive(Clone, Copy)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
}

impl Arithmetic {
    pub fn apply(self, left: f64, right: f64) -> anyhow::Result<f64> {
        Ok(match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide | Self::Remainder if right == 0.0 => anyhow::bail!("division by zero attempted"),
            Self::Divide => left / right,
            Self::Remainder => left % right,
            Self::Power => left.powf(right),
        })
    }
}

pub type Comparison = fn(std::cmp::Ordering) -> bool;
