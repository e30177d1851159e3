import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import * as pulumi from "@pulumi/pulumi";

/** Warns, since Pulumi's own error for a missing plugin suggests a download that cannot work. */
export function adviseIfMissing(version: string, advice: string): void {
    const home = process.env.PULUMI_HOME || path.join(os.homedir(), ".pulumi");
    const executable = "pulumi-resource-kubetier" + (process.platform === "win32" ? ".exe" : "");
    const places = (process.env.PATH ?? "").split(path.delimiter).map((dir) => path.join(dir, executable));
    places.push(path.join(home, "plugins", `resource-kubetier-v${version}`));
    if (pulumi.runtime.hasEngine() && !places.some((place) => fs.existsSync(place))) {
        void pulumi.log.warn(advice);
    }
}
