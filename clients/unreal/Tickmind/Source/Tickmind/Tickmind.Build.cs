using System.IO;
using UnrealBuildTool;

public class Tickmind : ModuleRules
{
	public Tickmind(ReadOnlyTargetRules Target) : base(Target)
	{
		// Either would put the engine's macros in front of the core and RapidJSON.
		PCHUsage = PCHUsageMode.NoPCHs;
		bUseUnity = false;
		// Fast math would lose NaN and the sign of zero, and put states in other cells than the server does.
		FPSemantics = FPSemanticsMode.Precise;

		PublicDependencyModuleNames.AddRange(new[] { "Core", "CoreUObject", "DeveloperSettings", "Engine" });
		PrivateDependencyModuleNames.AddRange(new[] { "Projects", "RapidJSON", "WebSockets" });

		if (Target.LinkType == TargetLinkType.Modular)
		{
			PublicDefinitions.Add("TICKMIND_SHARED=1");
			PrivateDefinitions.Add("TICKMIND_BUILDING=1");
		}

		if (Target.Platform.IsInGroup(UnrealPlatformGroup.Desktop))
		{
			Stage("Data", "*");
			Stage(Path.Combine("Binaries", "ThirdParty", Target.Platform.ToString()), "*");
		}
		else
		{
			Stage("Data", "*.policy.json");
		}
	}

	/** Outside the pak, from which the native library can neither be loaded nor read. */
	private void Stage(string Folder, string Pattern)
	{
		string Root = Path.Combine(PluginDirectory, Folder);
		if (!Directory.Exists(Root))
		{
			return;
		}
		foreach (string Found in Directory.EnumerateFiles(Root, Pattern, SearchOption.AllDirectories))
		{
			RuntimeDependencies.Add(Found, StagedFileType.NonUFS);
		}
	}
}
