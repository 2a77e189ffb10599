//! `k8s://` against kube-apiserver. It knows the tokens `admin` and `nobody`.

use super::management::as_user;
use super::{provided, tool};
use crate::support::{CANARY, Sandbox, ca, decoded};

fn kubectl(sandbox: &Sandbox, line: &str) {
    let output = sandbox.command(&tool("kubectl")).args(line.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn login_from(source: &str) -> String {
    format!("registries.\"h.example\".login = \"k8s://{source}\"\n")
}

#[test]
#[ignore = "needs kube-apiserver"]
fn secrets_of_each_kind_are_read_through_a_kubeconfig() {
    let ca = ca();
    let admin = as_user("admin", "nodes").file("ca.der", &ca.der);
    kubectl(&admin, "create namespace nodes");
    kubectl(
        &admin,
        &format!(
            "create secret generic plain --from-literal=username=u --from-literal=password={CANARY} --from-file=ca.der"
        ),
    );
    kubectl(
        &admin,
        &format!(
            "create secret docker-registry pull --docker-server=h.example --docker-username=u \
             --docker-password={CANARY}"
        ),
    );
    for (source, current) in [("./plain", "nodes"), ("nodes/plain", "default"), ("./pull", "nodes")] {
        assert_eq!(as_user("admin", current).render(&login_from(source)).logins(), [format!("h.example u:{CANARY}")]);
    }
    assert_eq!(decoded(&admin.render("trust.a = \"k8s://./plain#ca.der\"").settings()["pki"]["a"]["data"]), ca.pem);
}

#[test]
#[ignore = "needs kube-apiserver"]
fn each_refusal_has_its_own_message() {
    let spec = login_from("./absent");
    as_user("admin", "default").render(&spec).fails(1).says("was not found in the namespace `default`");
    as_user("nobody", "default").render(&spec).fails(3).says("allow the verb `get`");
    as_user(CANARY, "default").render(&spec).fails(3).finds(&["error[no-credentials]"]);
    Sandbox::new().render(&spec).fails(3).says("no usable kubeconfig");
}

/// The script has laid a service account's files where a pod has them.
#[test]
#[ignore = "needs kube-apiserver"]
fn inside_a_pod_its_service_account_is_used() {
    kubectl(
        &as_user("admin", "kube-public"),
        "create secret generic in-cluster --from-literal=username=u --from-literal=password=p",
    );
    let address = provided("BOOTDATA_TEST_KUBERNETES");
    let pod = Sandbox::new()
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env("KUBERNETES_SERVICE_PORT", address.rsplit(':').next().unwrap());
    assert_eq!(pod.render(&login_from("./in-cluster")).logins(), ["h.example u:p"]);
}
