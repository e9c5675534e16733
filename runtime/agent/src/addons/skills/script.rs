//! Makes the bash command that runs a skill's script, and lets that script call other skills.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Library, Skill, folders};
use crate::error::{AgentError, Result};

/// Each level is one more running shell.
const MAX_DEPTH: u32 = 5;
const MAX_BYTES: usize = 1 << 20;
/// The function travels in a variable, since not every shell can export one.
const DEFINE: &str = r#"eval "$SKILL_FUNCTION""#;
const BASH: &str = "bash";

/// Quotes a text so that the shell takes it as one word.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// No option, variable or `exit` of the script reaches its caller, and its lines keep their numbers.
fn in_own_shell(script: &str) -> String {
    format!("{BASH} -c {}", quoted(&format!("{DEFINE}; {script}")))
}

/// The program that runs a script, with its options. The `#!` line decides, and else the extension.
fn interpreter<'a>(path: &str, text: &'a str) -> Option<(&'a str, Vec<&'a str>)> {
    let line = text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default();
    let base = |word: &'a str| word.rsplit('/').next().unwrap_or(word);
    let mut words = line.split_whitespace().skip_while(|word| base(word) == "env" || *word == "-S");
    let program = match (words.next().map(base), Path::new(path).extension().and_then(|end| end.to_str())) {
        (Some("bash" | "sh"), _) => BASH,
        (Some(name), _) if name.starts_with("python") => "python3",
        (Some("node"), _) | (_, Some("js" | "mjs" | "cjs")) => return Some(("js", Vec::new())),
        (_, Some("py")) => return Some(("python3", Vec::new())),
        (_, Some("sh" | "bash")) => return Some((BASH, Vec::new())),
        (other, _) => other?,
    };
    Some((program, words.collect()))
}

struct Script {
    /// It lacks only the arguments.
    command: String,
    /// The text, if it is bash and so can call other skills.
    bash: String,
}

impl Script {
    /// Bash that is handed to the shell as text, with `name` as its `$0`.
    fn inline(text: String, name: &str) -> Self {
        Self { command: format!("{} {}", in_own_shell(&text), quoted(name)), bash: text }
    }

    /// The script at `path` in a skill's folder, or its main one.
    fn open(skill: &Skill, path: Option<&str>, is_mounted: bool) -> Result<Self> {
        let (folder, path) = skill.script(path)?;
        let text = folders::read(folder, path)?;
        let (program, options) = interpreter(path, &text).ok_or_else(|| {
            AgentError::Invalid(format!(
                "`{path}` is no script: it has no #! line, and is not .sh, .py or .js"
            ))
        })?;
        let file = format!("{}/{path}", skill.mounted_at());
        // Bash would trip over what reading has mended, such as Windows line ends.
        if program == BASH && !(is_mounted && folders::is_stored_as(folder, path, &text)) {
            return Ok(Self::inline(text, if is_mounted { &file } else { &skill.name }));
        }
        if !is_mounted {
            return Err(AgentError::Denied(format!(
                "`{path}` cannot run, because the shell has no skills at /skills. It needs `read` on `workspace` \
                 or `skills`, and no mount of that name under [mounts]."
            )));
        }
        let words: Vec<_> = [program].into_iter().chain(options).chain([&*file]).map(quoted).collect();
        let command = words.join(" ");
        Ok(match program {
            BASH => Self { command: format!("export -f skill; {command}"), bash: text },
            _ => Self { command, bash: String::new() },
        })
    }
}

/// The skills of one chat, as commands for its shell.
pub struct Scripts<'a> {
    pub library: &'a Library,
    /// Whether the shell finds the skills' folders under `/skills`.
    pub is_mounted: bool,
}

impl Scripts<'_> {
    /// The command that runs `target`, which is a skill's name or `NAME/PATH` for another of its scripts.
    pub fn run(&self, target: &str, arguments: &[String]) -> Result<String> {
        if arguments.iter().any(|argument| argument.contains('\0')) {
            return Err(AgentError::Invalid("An argument cannot hold a NUL character.".into()));
        }
        let (name, path) = target.split_once('/').map_or((target, None), |(name, path)| (name, Some(path)));
        let skill = self.library.require(name)?;
        let name = path.map_or_else(|| skill.name.clone(), |path| format!("{}/{path}", skill.name));
        let prelude =
            self.prelude(&name, Script::open(skill, path, self.is_mounted)?, &arguments.join(" "))?;
        let words: Vec<_> = std::iter::once(&name).chain(arguments).map(|word| quoted(word)).collect();
        Ok(format!("{prelude}skill {}\n", words.join(" ")))
    }

    /// The command that runs `check`, with `script` standing for the skill `name`.
    pub fn check(&self, name: &str, script: &str, check: &str) -> Result<String> {
        let prelude = self.prelude(name, Script::inline(script.to_owned(), name), check)?;
        Ok(format!("{prelude}{} check\n", in_own_shell(check)))
    }

    /// Defines the function `skill`, for `script` and each skill that it or `caller` names, directly or not.
    fn prelude(&self, name: &str, script: Script, caller: &str) -> Result<String> {
        let mut unread = vec![script.bash, caller.to_owned()];
        let mut commands = BTreeMap::from([(name.to_owned(), script.command)]);
        while let Some(text) = unread.pop() {
            let words = text.split(|c: char| !c.is_alphanumeric() && c != '-');
            for skill in words.filter_map(|word| self.library.get(word)) {
                if commands.contains_key(&skill.name) {
                    continue;
                }
                // The word may be no call at all, so a skill that cannot run fails only if it is called.
                let script = Script::open(skill, None, self.is_mounted).unwrap_or_else(|error| {
                    Script::inline(format!("echo {} >&2; exit 126", quoted(&error.to_string())), &skill.name)
                });
                unread.push(script.bash);
                commands.insert(skill.name.clone(), script.command);
            }
            if commands.values().map(String::len).sum::<usize>() > MAX_BYTES {
                return Err(AgentError::Quota(format!(
                    "`{name}` and the skills that it names have more than {} MiB of script.",
                    MAX_BYTES >> 20
                )));
            }
        }
        let arm = |(name, command): (&String, &String)| {
            format!("    {}) shift; {command} \"$@\" ;;\n", quoted(name))
        };
        let arms: String = commands.iter().map(arm).collect();
        let function = format!(
            r#"skill() (
  if [ "$SKILL_DEPTH" -ge {MAX_DEPTH} ]; then
    echo "skill: $1: skills can call each other only {MAX_DEPTH} deep" >&2
    exit 126
  fi
  export SKILL_DEPTH=$((SKILL_DEPTH + 1))
  case "$1" in
{arms}    *) echo "skill: $1: there is no such skill, or the script does not spell out its name" >&2; exit 126 ;;
  esac
)"#
        );
        Ok(format!("export SKILL_DEPTH=0 SKILL_FUNCTION={}\n{DEFINE}\n", quoted(&function)))
    }
}
