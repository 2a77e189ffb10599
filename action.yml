name: bootdata check
description: Finds node user data in a repository, and reports what would stop a node from joining, or what a change does to nodes.

inputs:
  mode:
    description: Set this to diff to write a review of the change to the job's summary, in place of checking everything.
    default: check
  base:
    description: With diff, the revision to compare with. By default it is the one that the pull request or the push changes.
    default: ""
  fail-on:
    description: With diff, what fails the step. It is new-findings, replacement (which includes those) or nothing.
    default: new-findings
  paths:
    description: The folders and files to check, one on each line.
    default: .
  strict:
    description: Set this to true to fail on warnings too.
    default: "false"
  allow:
    description: The findings to accept, separated by commas.
    default: ""
  variant:
    description: The Bottlerocket variant, such as aws-k8s-1.33.
    default: ""
  os-version:
    description: The release of the OS, such as 1.64.0.
    default: ""
  via:
    description: How the user data reaches the node, such as eks-managed.
    default: ""
  sarif-file:
    description: Write SARIF to this file, in place of annotations.
    default: ""
  version:
    description: The release of bootdata, such as v0.1.0. By default it is the one that this action belongs to.
    default: ""
  sha256:
    description: The checksum that the archive must have. By default it is taken from the release's SHA256SUMS.
    default: ""
  releases-url:
    description: A copy of the releases, with a folder for each version. By default they come from the action's repository.
    default: ""

runs:
  using: composite
  steps:
    # The inputs are passed only as environment variables, so that no shell reads them as code.
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action"'
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_ALLOW: ${{ inputs.allow }}
        INPUT_VARIANT: ${{ inputs.variant }}
        INPUT_OS_VERSION: ${{ inputs.os-version }}
        INPUT_VIA: ${{ inputs.via }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_SHA256: ${{ inputs.sha256 }}
        INPUT_RELEASES_URL: ${{ inputs.releases-url }}
