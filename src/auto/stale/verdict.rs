//! Decides which built files are stale, and which of those may be made again.

use serde::{Deserialize, Serialize};

use crate::cuda::Release;

/// What decides a build's result, and that its own tool doesn't see.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conditions {
    pub release: Release,
    /// The toolkit is our own choice.
    pub is_switched: bool,
    /// The C++ standard that every compile is raised to.
    pub standard: Option<u8>,
    /// A digest of the options that every compile with nvcc gets. It is `None` where there are none.
    pub nvcc_options: Option<u64>,
    /// A digest of the GPUs and their drivers.
    pub destinations: u64,
    pub prunes: bool,
}

/// What is known of one file.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub has_gpu_code: bool,
    /// The file has GPU code, or calls CUDA's runtime.
    pub has_cuda: bool,
    /// A later link takes the file in.
    pub is_an_object: bool,
    pub is_cpp: bool,
    pub cannot_run: bool,
    pub is_pruned: bool,
    /// Whether the toolkit that made the file is of another major, where that can be told or presumed.
    pub is_of_another_major: bool,
    pub is_of_another_release: bool,
    /// `None` unless we saw the file being made, and it has not changed since.
    pub made_under: Option<Conditions>,
    /// An earlier attempt of this very run made the file.
    pub is_of_this_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Staleness {
    WontRun,
    Pruned,
    OtherMajor,
    OtherSettings,
    OtherRelease,
}

pub fn staleness(file: &Evidence, now: &Conditions) -> Option<Staleness> {
    // We have already made the file as we would now, so another build would come out no better.
    if file.made_under.as_ref() == Some(now) {
        return None;
    }
    let before = file.made_under.clone().unwrap_or_default();
    let is_our_choice = now.is_switched || before.is_switched;
    let has_other_settings = (before.standard != now.standard && (file.is_cpp || file.has_gpu_code))
        || (before.nvcc_options != now.nvcc_options && file.has_gpu_code);
    // A host object doesn't show whether it included CUDA's headers, whose types differ between majors.
    let may_have_cudas_types = file.has_cuda || file.is_of_this_run;
    let reasons = [
        (Staleness::WontRun, file.cannot_run),
        (Staleness::Pruned, file.is_pruned && !now.prunes),
        (Staleness::OtherMajor, file.is_an_object && file.is_of_another_major && is_our_choice && may_have_cudas_types),
        (Staleness::OtherSettings, file.is_an_object && has_other_settings),
        (Staleness::OtherRelease, file.has_cuda && file.is_of_another_release),
    ];
    reasons.into_iter().find_map(|(reason, holds)| holds.then_some(reason))
}

/// What is known of the command, with regard to one file.
#[derive(Clone, Copy, Default)]
pub struct Standing {
    /// The user gave `--rebuild`.
    pub is_asked: bool,
    /// The command is `make install` or the like.
    pub only_uses_results: bool,
    pub was_made_by_this_command: bool,
    /// The file is one of those that the tool makes, with options that it has stored.
    pub is_the_tools_own: bool,
}

/// The two questions cost a dry run, so they are asked last.
pub fn may_be_made_again(
    file: &Evidence,
    why: Staleness,
    standing: Standing,
    has_a_rule: impl Fn() -> bool,
    will_compile: impl Fn() -> bool,
) -> bool {
    let keeps_its_options = standing.was_made_by_this_command || standing.is_the_tools_own;
    let is_wanted = match why {
        _ if standing.is_asked => keeps_its_options || file.has_cuda,
        Staleness::OtherMajor | Staleness::OtherSettings if file.is_of_this_run => true,
        _ if standing.only_uses_results => false,
        Staleness::OtherRelease => false,
        Staleness::OtherMajor => will_compile(),
        Staleness::WontRun | Staleness::Pruned | Staleness::OtherSettings => keeps_its_options,
    };
    // A file that a recipe wrote on the side would only be missing.
    is_wanted && (standing.is_the_tools_own || has_a_rule())
}

#[cfg(test)]
mod tests {
    use super::Staleness::*;
    use super::*;

    #[test]
    fn a_file_with_no_cuda_is_stale_only_for_a_setting_that_all_files_share() {
        let own = Conditions { release: Release::new(12, 4), ..Conditions::default() };
        let switched = Conditions { is_switched: true, ..own.clone() };
        let raised = Conditions { standard: Some(17), ..own.clone() };
        let host = Evidence {
            is_an_object: true,
            is_of_another_major: true,
            is_of_another_release: true,
            ..Evidence::default()
        };
        let device = Evidence { has_cuda: true, has_gpu_code: true, ..host.clone() };
        for (file, now, expected) in [
            (&host, &switched, None),
            (&host, &raised, None),
            (&Evidence { is_cpp: true, ..host.clone() }, &raised, Some(OtherSettings)),
            (&Evidence { is_of_this_run: true, ..host.clone() }, &switched, Some(OtherMajor)),
            (&device, &switched, Some(OtherMajor)),
            (&device, &own, Some(OtherRelease)),
            (&Evidence { cannot_run: true, ..device.clone() }, &own, Some(WontRun)),
            (&Evidence { cannot_run: true, made_under: Some(own.clone()), ..device.clone() }, &own, None),
        ] {
            assert_eq!(staleness(file, now), expected, "{file:?}");
        }
    }

    #[test]
    fn a_file_is_made_again_unasked_only_where_no_option_can_be_lost() {
        let file = Evidence { has_cuda: true, ..Evidence::default() };
        let (unknown, seen) = (Standing::default(), Standing { was_made_by_this_command: true, ..Standing::default() });
        let asked = Standing { is_asked: true, ..unknown };
        for (why, standing, has_a_rule, expected) in [
            (WontRun, unknown, true, false),
            (WontRun, seen, true, true),
            (WontRun, seen, false, false),
            (WontRun, Standing { only_uses_results: true, ..seen }, true, false),
            (OtherRelease, seen, true, false),
            (OtherRelease, asked, true, true),
            (WontRun, asked, false, false),
            (OtherMajor, unknown, true, true),
            (OtherMajor, unknown, false, false),
        ] {
            assert_eq!(may_be_made_again(&file, why, standing, || has_a_rule, || true), expected, "{why:?}");
        }
    }
}
